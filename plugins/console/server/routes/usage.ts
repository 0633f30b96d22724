import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import type { Router, ServiceRegistry } from '../../../../core/index.js';
import { UsageQuery, usageViewOf } from '../../views/usage.js';
import { checked } from './checked.js';

export function addUsageRoutes(api: HttpApp, router: Router, services: ServiceRegistry): void {
  api.get('/usage', ({ query }) => usageViewOf(router, services, checked(UsageQuery, query)));
}
