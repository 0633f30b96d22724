import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import type { Host, Router } from '../../../../core/index.js';
import { addChangeRoutes } from './changes.js';
import { addListRoutes } from './lists.js';
import { addMessageRoutes } from './messages.js';
import { addTaskRoutes } from './tasks.js';
import { addUsageRoutes } from './usage.js';

/** What a page with a session can call. */
export function addRoutes(api: HttpApp, router: Router, host: Host): void {
  addListRoutes(api, router, host.services);
  addTaskRoutes(api, router);
  addChangeRoutes(api, router, host.config);
  addMessageRoutes(api, router, host.services);
  addUsageRoutes(api, router, host.services);
}
