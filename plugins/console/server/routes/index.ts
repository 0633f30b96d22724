import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import type { Router } from '../../../../core/index.js';
import { addListRoutes } from './lists.js';
import { addMessageRoutes } from './messages.js';
import { addTaskRoutes } from './tasks.js';

/** What a page with a session can call. */
export function addRoutes(api: HttpApp, router: Router): void {
  addListRoutes(api, router);
  addTaskRoutes(api, router);
  addMessageRoutes(api, router);
}
