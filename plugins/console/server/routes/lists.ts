import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import { type Router, Type } from '../../../../core/index.js';
import type { Health } from '../../api/index.js';
import { ListQuery, Listings } from '../../views/listings.js';
import { checked, Named } from './checked.js';

const Paged = Type.Object({ page: Type.Optional(Type.String()) });

export function addListRoutes(api: HttpApp, router: Router): void {
  const listings = new Listings(router);

  api.get('/overview', () => listings.overview());
  api.get('/agents', () => listings.agents());
  api.get('/agents/:id/health', async ({ params }): Promise<Health> => {
    const findings = await router.check(checked(Named, params).id);
    return findings.map(({ ok, message }) => ({ ok, message }));
  });
  api.get('/inbox', ({ query }) => listings.inbox(checked(Paged, query).page));
  api.get('/tasks', ({ query }) => listings.tasks(checked(ListQuery, query)));
}
