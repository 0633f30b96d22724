import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import type { Router, ServiceRegistry } from '../../../../core/index.js';

export function addUsageRoutes(api: HttpApp, _router: Router, services: ServiceRegistry): void {
  api.get('/usage', () => services.get('usage')?.since() ?? []);
}
