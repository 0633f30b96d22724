import type { ServiceRegistry, Services } from '../api/services.js';

export function createServiceRegistry(): ServiceRegistry {
  const provided: Partial<Services> = {};
  return {
    provide(name, service) {
      if (Object.hasOwn(provided, name)) throw new Error(`Another plugin provides "${name}" already.`);
      provided[name] = service;
    },
    get: (name) => (Object.hasOwn(provided, name) ? provided[name] : undefined),
  };
}
