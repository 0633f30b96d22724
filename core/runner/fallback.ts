import { type Backend, SANDBOXES } from '../backend.js';

/** A backend that declares no sandbox may write anywhere, for all the router knows. */
function reachOf(backend: Backend): number {
  return SANDBOXES.indexOf(backend.describe?.().sandbox ?? 'danger-full-access');
}

export function reachesFurther(fallback: Backend, backend: Backend): boolean {
  const skipsAsking = backend.describe?.().asksFirst === true && !fallback.describe?.().asksFirst;
  return skipsAsking || reachOf(fallback) > reachOf(backend);
}
