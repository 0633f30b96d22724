import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import type { Router, ServiceRegistry } from '../../../../core/index.js';
import type { Health } from '../../api/index.js';
import { InboxQuery, Listings, TasksQuery } from '../../views/listings.js';
import { checked, Named } from './checked.js';

export function addListRoutes(api: HttpApp, router: Router, services: ServiceRegistry): void {
  const listings = new Listings(router, services);

  api.get('/overview', () => listings.overview());
  api.get('/agents', () => listings.agents());
  api.get('/agents/:id/health', async ({ params }): Promise<Health> => {
    const findings = await router.check(checked(Named, params).id);
    return findings.map(({ ok, message }) => ({ ok, message }));
  });
  api.get('/callers', () => listings.callers());
  api.get('/inbox', ({ query }) => listings.inbox(checked(InboxQuery, query)));
  api.get('/tasks', ({ query }) => listings.tasks(checked(TasksQuery, query)));
}
