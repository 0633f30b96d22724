import { errors, type RouterError } from './errors.js';
import type { Identity } from './hooks.js';
import type { ContextKey } from './log/records.js';
import type { Plugin } from './plugin.js';
import { DEFAULT_CALLER } from './queries.js';
import { recordsIn } from './store/records.js';
import type { Store } from './store/store.js';

/** Says why a task may not run, if its caller has lost the right that it had when it sent the task. */
export type Revocation = (task: ContextKey) => RouterError | undefined;

/** Compares the callers that plugins list with all that were ever listed, so that removing a whole plugin counts too. */
export async function revocationIn(store: Store, plugins: Plugin[]): Promise<Revocation> {
  const listed: Identity[] = plugins.flatMap((plugin) => plugin.callers ?? []);
  const records = recordsIn<string[]>(store, 'core');
  const names = listed.map(({ caller }) => caller);
  const everListed = new Set(
    names.length === 0
      ? await records.get('callers')
      : await records.update('callers', (known = []) => [...new Set([...known, ...names])]),
  );
  // The owner is that caller too.
  everListed.delete(DEFAULT_CALLER);
  return ({ caller, agent }) => {
    const allows = (identity: Identity): boolean =>
      identity.caller === caller && (identity.agents?.includes(agent) ?? true);
    return everListed.has(caller) && !listed.some(allows) ? errors.callerRemoved(caller, agent) : undefined;
  };
}
