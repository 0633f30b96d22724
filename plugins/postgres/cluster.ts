import { type ContextKey, isSettled, RouterError } from '../../core/index.js';
import {
  advance,
  type Command,
  failure,
  hasHadTurn,
  type LocalRouter,
  type Sharing,
  type Store,
  type TaskRecord,
} from '../../core/store/index.js';
import { leaving, type PlacedContext } from './placement.js';
import type { PostgresQueue } from './queue.js';

const isQueued = ({ status }: TaskRecord): boolean => status.state === 'TASK_STATE_SUBMITTED';
const isWorking = ({ status }: TaskRecord): boolean => status.state === 'TASK_STATE_WORKING';

/** How a task ends that had begun on a node which cannot go on with it. */
function unknownEnd(node: string): Command[] {
  const cause = new RouterError('NODE_AWAY', `The node "${node}", which had this task, has stayed away.`, {
    outcome: 'unknown',
  });
  const parts = [{ text: `${cause.message} The outcome is not known.` }];
  return [{ type: 'progress', parts, metadata: { unknownCause: 'node_away' } }, failure(cause)];
}

/** Divides the contexts among the nodes, and takes over those of a node that has stayed away. */
export class Cluster implements Sharing {
  private local: LocalRouter | undefined;

  constructor(
    readonly name: string,
    private readonly store: Store,
    private readonly queue: PostgresQueue,
  ) {}

  start(local: LocalRouter): Promise<void> {
    this.local = local;
    return this.queue.listen(async (context) => {
      await local.dispatch(context);
      await local.release(context);
    });
  }

  async forward(head: TaskRecord): Promise<boolean> {
    const node = await this.nodeOf(head);
    const isElsewhere = node !== undefined && node !== this.name;
    if (!isElsewhere && this.queue.runs(head.runsOn)) return false;

    const isAnswered = isQueued(head) && head.attempt.number > 1;
    if (node === this.name) await this.takeOver(head, node);
    else if (isElsewhere && (head.cancelRequested || isAnswered)) await this.queue.nudge(node, head);
    else if (!isSettled(head.status.state)) await this.queue.add(head);
    return true;
  }

  release(context: PlacedContext): Promise<void> {
    return this.queue.nudge(context.node ?? this.name, context);
  }

  /** Looks at every open context that no other node looks after, and takes over those of the nodes that are away. */
  async sweep(away: string[]): Promise<void> {
    const { local } = this;
    if (!local) return;
    for (const head of (await this.store.heads()).sort(
      (a, b) => Number(isWorking(b)) - Number(isWorking(a)),
    )) {
      const node = await this.nodeOf(head);
      if (node !== undefined && away.includes(node)) await this.takeOver(head, node);
      else if ((node ?? this.name) === this.name) await local.dispatch(head);
    }
    if (away.length > 0) await local.notifyFor(away);
  }

  private async nodeOf(key: ContextKey): Promise<string | undefined> {
    const context: PlacedContext | undefined = await this.store.context(key);
    return context?.node;
  }

  /** Frees a context from a node that cannot go on with it. If its head had begun there, that ends with an unknown outcome. */
  private async takeOver(head: TaskRecord, node: string): Promise<void> {
    const context: PlacedContext | undefined = await this.store.context(head);
    if (context?.node !== node) return;
    await this.local?.append(head.id, (current) => {
      // It has moved since it was seen, so the node is back or another has taken over.
      if (current.seq !== head.seq) return { task: current, entries: [] };
      const hasBegun = !isQueued(current) || hasHadTurn(current);
      // A claim raises the epoch, which shuts out the node should it be about to begin. It binds the task to no other.
      const commands: Command[] = hasBegun ? unknownEnd(node) : [{ type: 'claim', owner: this.name }];
      return { ...advance(current, commands), context: leaving(context, node) };
    });
    await this.local?.dispatch(head);
  }
}
