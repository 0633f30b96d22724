import { isDeepStrictEqual } from 'node:util';
import { errors, type RouterError } from './errors.js';
import type { Identity } from './hooks.js';
import type { TaskRecord } from './log/records.js';
import type { Plugin } from './plugin.js';
import { DEFAULT_CALLER } from './queries.js';
import { recordsIn } from './store/records.js';
import type { Store } from './store/store.js';

/** Says why a task may not run, if its caller has lost the right that it had when it sent the task. */
export type Revocation = (task: TaskRecord) => RouterError | undefined;

/** What a caller may use, and since when. One that is no longer listed may use no agent. */
interface Right extends Identity {
  since: string;
}

function rightsAfter(before: Right[], listed: Identity[], now: string): Right[] {
  const removed = before.filter(({ caller }) => !listed.some((one) => one.caller === caller));
  return [...listed, ...removed.map(({ caller }) => ({ caller, agents: [] }))].map(
    ({ caller, agents }) =>
      before.find((one) => one.caller === caller && isDeepStrictEqual(one.agents, agents)) ?? {
        caller,
        agents,
        since: now,
      },
  );
}

/** Compares the callers that plugins list with those of earlier starts, so that removing a whole plugin counts too. */
export async function revocationIn(store: Store, plugins: Plugin[]): Promise<Revocation> {
  // The owner is the default caller too.
  const listed = plugins
    .flatMap(({ callers = [] }) => callers)
    .filter(({ caller }) => caller !== DEFAULT_CALLER);
  const records = recordsIn<Right[]>(store, 'core');
  const now = new Date().toISOString();
  const before = (await records.get('callers')) ?? [];
  const rights = rightsAfter(before, listed, now);
  if (!isDeepStrictEqual(rights, before)) await records.update('callers', () => rights);
  return ({ caller, agent, createdAt }) => {
    const own = rights.filter((right) => right.caller === caller);
    // A later task has come by another way, such as a plugin that lists no callers.
    const isRevoked = ({ agents, since }: Right): boolean =>
      agents?.includes(agent) === false && createdAt < since;
    return own.length > 0 && own.every(isRevoked) ? errors.callerRemoved(caller, agent) : undefined;
  };
}
