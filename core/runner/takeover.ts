import { errors } from '../errors.js';
import type { TaskRecord } from '../log/records.js';
import { advance, type Command } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import type { Services } from '../services.js';
import { announce } from './announce.js';
import { doubtMetadata, failure, stageOf } from './conclusion.js';

/** What a backend kept for the context is on the disk of the node that it leaves. */
const MOVED = { node: undefined, saved: undefined, opened: false, fallback: false, historyLost: true };

/** Frees a context from a node that cannot go on with it. If its head had begun there, that ends with an unknown outcome. */
export async function takeOver(services: Services, head: TaskRecord, node: string): Promise<void> {
  const doubt = errors.nodeAway(node);
  const ending: Command[] = [
    {
      type: 'progress',
      parts: [{ text: `${doubt.message} The outcome is not known.` }],
      metadata: doubtMetadata(doubt),
    },
    failure(errors.outcomeUnknown(doubt)),
  ];
  const { task, entries } = await services.store.append(head.id, (current) => {
    // It has moved since it was seen, so the node is back or another has taken over.
    if (current.seq !== head.seq) return { task: current, entries: [] };
    // A new claim shuts out the node, should it be about to begin.
    const commands: Command[] =
      stageOf(current) === 'not begun' ? [{ type: 'claim', owner: services.owner }] : ending;
    return { ...advance(current, commands, new Date().toISOString()), context: MOVED };
  });
  if (entries.length > 0 && isTerminal(task.status.state)) announce(services, task);
}
