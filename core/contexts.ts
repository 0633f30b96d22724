import type { Backend } from './backend.js';
import { errors, RouterError } from './errors.js';
import { type ContextKey, contextKeyOf, type ContextRecord } from './log/records.js';
import { copyOf } from './model/json.js';
import { DEFAULT_CALLER } from './queries.js';
import type { Services } from './services.js';

/** A context as its caller may see it. */
export interface ContextView extends Pick<
  ContextRecord,
  'contextId' | 'turns' | 'lastTaskId' | 'createdAt' | 'updatedAt' | 'closedAt'
> {
  /** The caller's name for the conversation, or else the context's id. */
  label: string;
}

interface ContextScope {
  agent: string;
  caller?: string;
}

export function viewOf({
  contextId,
  label = contextId,
  turns,
  lastTaskId,
  createdAt,
  updatedAt,
  closedAt,
}: ContextRecord): ContextView {
  return { contextId, label, turns, lastTaskId, createdAt, updatedAt, closedAt };
}

/** What the backend has saved for the context. What another backend has saved is withheld from it. */
export function savedFor({ name }: Backend, { saved, savedBy = name }: ContextRecord): unknown {
  return savedBy === name ? copyOf(saved) : undefined;
}

/** The contexts that one caller has with one agent. */
export class Contexts {
  constructor(private readonly services: Services) {}

  async get(contextId: string, { agent, caller = DEFAULT_CALLER }: ContextScope): Promise<ContextView> {
    const context = await this.services.store.context({ caller, agent, contextId });
    if (!context) throw errors.contextNotFound();
    return viewOf(context);
  }

  /** Most recently used first, so a label's open context comes before its closed ones. */
  async list(
    { label, limit = 50 }: { label?: string; limit?: number },
    { agent, caller = DEFAULT_CALLER }: ContextScope,
  ): Promise<ContextView[]> {
    return (await this.services.store.contexts({ caller, agent, label }, limit)).map(viewOf);
  }

  count({ agent, caller = DEFAULT_CALLER }: ContextScope): Promise<number> {
    return this.services.store.countContexts({ caller, agent });
  }

  /** As the operator: closes the context of any caller's task, or the owner's own context of this id, which outlasts its tasks. */
  async closeOfTask(id: string): Promise<ContextView> {
    const { store, agents } = this.services;
    const own = [...agents.keys()].map((agent) =>
      store.context({ caller: DEFAULT_CALLER, agent, contextId: id }),
    );
    const [task, ...contexts] = await Promise.all([store.task(id), ...own]);
    const found = task ?? contexts.find((one) => one && !one.closedAt) ?? contexts.find(Boolean);
    if (!found) throw errors.taskNotFound();
    return this.close(found.contextId, found);
  }

  /** Has a context take no more messages, and lets its backend release what it holds. Its tasks stay readable. */
  async close(contextId: string, { agent, caller = DEFAULT_CALLER }: ContextScope): Promise<ContextView> {
    const { store, queue, node } = this.services;
    const context = await store.updateContext({ caller, agent, contextId }, (found, head) => {
      if (head) throw errors.contextBusy(head.id);
      return { closedAt: new Date().toISOString(), ...found };
    });
    await queue.nudge(context.node ?? node, contextKeyOf(context)).catch((error: unknown) => {
      const cause = error instanceof RouterError ? error : errors.internal(error);
      throw errors.afterEffect(
        'The context is closed, but still holds its resources: close it again.',
        cause,
      );
    });
    return viewOf(context);
  }

  /** The part of closing that happens on the context's own node. */
  async releaseIfClosed(key: ContextKey): Promise<void> {
    const { store, agents, hooks } = this.services;
    const context = await store.context(key);
    if (!context?.closedAt) return;
    const runsOn = agents.get(context.runsOn);
    const backend = context.fallback ? runsOn?.fallback : runsOn?.backend;
    if (backend) await backend.closeContext?.(savedFor(backend, context), key);
    await hooks.context.close.promise(key);
  }
}
