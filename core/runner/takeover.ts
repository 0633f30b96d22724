import { errors } from '../errors.js';
import type { ContextRecord, TaskRecord } from '../log/records.js';
import { advance, type Command } from '../log/state-machine.js';
import type { Services } from '../services.js';
import { doubtMetadata, failure, stageOf } from './conclusion.js';

/** What a backend kept for the context is on the disk of the node that it leaves, and is of use only if that takes it again. */
function leaving({ saved, opened, fallback }: ContextRecord, node: string): Partial<ContextRecord> {
  return {
    node: undefined,
    saved: undefined,
    opened: false,
    fallback: false,
    left: { node, saved, opened, fallback },
  };
}

/** What changes in a context when `node` begins a turn of it, if anything. */
export function arrivalOn(
  node: string | undefined,
  context: ContextRecord,
): { change?: Partial<ContextRecord>; historyLost: boolean } {
  if (context.node === node) return { historyLost: false };
  const isBack = context.left?.node === node;
  return {
    change: { ...(isBack && context.left), node, left: undefined },
    historyLost: context.left !== undefined && !isBack,
  };
}

/** Frees a context from a node that cannot go on with it. If its head had begun there, that ends with an unknown outcome. */
export async function takeOver(services: Services, head: TaskRecord, node: string): Promise<void> {
  const context = await services.store.context(head);
  if (context?.node !== node) return;
  const doubt = errors.nodeAway(node);
  const ending: Command[] = [
    {
      type: 'progress',
      parts: [{ text: `${doubt.message} The outcome is not known.` }],
      metadata: doubtMetadata(doubt),
    },
    failure(errors.outcomeUnknown(doubt)),
  ];
  await services.announcer.append(head.id, (current) => {
    // It has moved since it was seen, so the node is back or another has taken over.
    if (current.seq !== head.seq) return { task: current, entries: [] };
    // A claim raises the epoch, which shuts out the node should it be about to begin. It binds the task to no other.
    const commands: Command[] =
      stageOf(current) === 'not begun' ? [{ type: 'claim', owner: services.owner }] : ending;
    return { ...advance(current, commands, new Date().toISOString()), context: leaving(context, node) };
  });
}
