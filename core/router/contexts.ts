import { errors, RouterError } from '../api/errors.js';
import { type ContextScope, DEFAULT_CALLER } from '../api/requests.js';
import type { Contexts } from '../api/router.js';
import { type ContextRecord, savedFor } from '../log/records.js';
import { type ContextKey, contextKeyOf, type ContextView } from '../model/context.js';
import type { Dependencies } from '../turns/dependencies.js';

export function viewOf(context: ContextRecord): ContextView {
  const { contextId, label = contextId, turns, lastTaskId, createdAt, updatedAt, closedAt } = context;
  return { contextId, label, turns, lastTaskId, createdAt, updatedAt, closedAt };
}

/** The part of closing a context that happens on the router that holds it. */
export async function releaseIfClosed(
  { store, agents, hooks }: Dependencies,
  key: ContextKey,
): Promise<void> {
  const context = await store.context(key);
  if (!context?.closedAt) return;
  const runsOn = agents.get(context.runsOn);
  const backend = context.fallback ? runsOn?.fallback : runsOn?.backend;
  await backend?.closeContext?.(savedFor(backend.name, context), key);
  await hooks.context.close.promise(key);
}

export function contextsOf(current: () => Dependencies): Contexts {
  const { store, sharing } = current();

  async function close(
    contextId: string,
    { agent, caller = DEFAULT_CALLER }: ContextScope,
  ): Promise<ContextView> {
    const context = await store.updateContext({ caller, agent, contextId }, (found, head) => {
      if (head) throw errors.contextBusy(head.id);
      return { closedAt: new Date().toISOString(), ...found };
    });
    try {
      await (sharing ? sharing.release(context) : releaseIfClosed(current(), contextKeyOf(context)));
    } catch (error) {
      const cause = error instanceof RouterError ? error : errors.internal(error);
      throw errors.afterEffect(
        'The context is closed, but still holds its resources: close it again.',
        cause,
      );
    }
    return viewOf(context);
  }

  return {
    close,
    async get(contextId, { agent, caller = DEFAULT_CALLER }) {
      const context = await store.context({ caller, agent, contextId });
      if (!context) throw errors.contextNotFound();
      return viewOf(context);
    },
    list: async ({ label, limit = 50 }, { agent, caller = DEFAULT_CALLER }) =>
      (await store.contexts({ caller, agent, label }, limit)).map(viewOf),
    count: ({ agent, caller = DEFAULT_CALLER }) => store.countContexts({ caller, agent }),
    async closeOfTask(id) {
      const own = [...current().agents.keys()].map((agent) =>
        store.context({ caller: DEFAULT_CALLER, agent, contextId: id }),
      );
      const [task, ...contexts] = await Promise.all([store.task(id), ...own]);
      const found = task ?? contexts.find((one) => one && !one.closedAt) ?? contexts.find(Boolean);
      if (!found) throw errors.taskNotFound();
      return close(found.contextId, found);
    },
  };
}
