import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import { type Host, OPERATOR, type Router } from '../../../../core/index.js';
import { changesOf } from '../../views/changes.js';
import { checked, Named } from './checked.js';

export function addChangeRoutes(api: HttpApp, router: Router, config: Host['config']): void {
  api.get('/tasks/:id/changes', async ({ params }) => {
    const { id } = checked(Named, params);
    return changesOf(await router.getTask({ id, historyLength: 0 }, { caller: OPERATOR }), config);
  });
}
