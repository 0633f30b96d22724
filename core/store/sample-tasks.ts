/** Writes tasks to a store as the core does, without a router. The contract test is built on these. */
import { randomUUID } from 'node:crypto';
import type { TaskRecord } from '../log/records.js';
import { advance, type Command, create, type End } from '../log/state-machine.js';
import type { ContextKey } from '../model/context.js';
import type { Message } from '../model/wire.js';
import type { AdmissionFacts, Store } from './contract.js';

export const KEY: ContextKey = { caller: 'alice', agent: 'a', contextId: 'c' };
export const END: End = { type: 'end', state: 'TASK_STATE_COMPLETED' };

export const at = (ms: number): string => new Date(ms).toISOString();

export const chunk = (text: string): Command => ({
  type: 'artifact',
  artifact: { artifactId: 'r', parts: [{ text }] },
  append: true,
  lastChunk: false,
});

interface SampleTask extends Partial<ContextKey> {
  time?: number;
  messageId?: string;
  label?: string;
  text?: string;
  isPrivate?: boolean;
  /** Is given what the store told the admission. */
  seen?: (facts: AdmissionFacts) => void;
}

/** Admits a task. */
export async function add(store: Store, sample: SampleTask = {}): Promise<TaskRecord> {
  const { time = 1000, messageId = randomUUID(), text = 'hi', label, isPrivate, seen, ...given } = sample;
  const key = { ...KEY, ...given };
  const [runsOn, now, id] = [key.agent, at(time), randomUUID()];
  const change = await store.admit({ ...key, messageId, label, runsOn }, (facts) => {
    seen?.(facts);
    if (facts.repeat?.task) return { task: facts.repeat.task, entries: [] };
    const message: Message = { messageId, role: 'ROLE_USER', parts: [{ text }] };
    const before = facts.context ?? { ...key, runsOn, label, turns: 0, fallback: false, opened: false };
    return {
      ...create({ ...key, runsOn, id }, { message, isPrivate }, {}, now),
      newContext: { createdAt: now, ...before, turns: before.turns + 1, lastTaskId: id, updatedAt: now },
      receipt: { messageId, hash: 'h', taskId: id },
    };
  });
  return change.task;
}

/** Commits what the commands make of a task. */
export async function move(
  store: Store,
  { id }: { id: string },
  commands: Command[],
  time = 2000,
): Promise<TaskRecord> {
  return (await store.append(id, (task) => advance(task, commands, at(time)))).task;
}
