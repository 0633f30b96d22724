import type { Delivery, TaskRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import { waitingSteering } from '../log/steering.js';
import type { Message } from '../model/wire.js';
import { readAttempt } from './attempt.js';
import type { TurnControl } from './control.js';

type Steer = (message: Message) => Promise<boolean> | boolean;

const JOINED: Command = { type: 'progress', parts: [{ text: 'The agent has the new message.' }] };

/** Messages that have been offered, by their entries. */
export type Offered = Map<number, Message>;

/**
 * Brings the messages that steer a task to its backend, in order. That one is offered is on disk first, so none is
 * given twice.
 */
export class SteeringDelivery {
  /** Set while a call of the backend is under way that has declined no message. */
  private steer: Steer | undefined;
  private delivering: Promise<void> | undefined;

  constructor(
    private readonly control: TurnControl,
    private seen: TaskRecord,
  ) {}

  get isWaiting(): boolean {
    const { task } = this;
    return task.steering !== undefined && waitingSteering(task).length > 0;
  }

  changed(task: TaskRecord): void {
    if (task.seq > this.seen.seq) this.seen = task;
    this.deliver();
  }

  /** A call of the backend has begun that takes messages. */
  open(steer: Steer): void {
    this.steer = steer;
    this.deliver();
  }

  /** That call has ended. Resolves once the message that is on its way has been taken or declined. */
  close(): Promise<void> | undefined {
    this.steer = undefined;
    return this.delivering;
  }

  /** Offers up to `limit` of the messages that wait. A private one whose parts are gone is left as it is offered. */
  async take(limit?: number): Promise<Offered> {
    const { writer, dependencies } = this.control;
    const { task } = this;
    const messages = waitingSteering(task)
      .slice(0, limit)
      .map(({ seq }) => seq);
    const offered: Offered = new Map();
    for (const seq of messages) {
      const { message, isErased } = await writer.retry(() => readAttempt(dependencies.store, task, seq));
      if (!isErased) offered.set(seq, message);
    }
    await writer.write([{ type: 'delivery', messages, state: 'offered' }]);
    return offered;
  }

  async settle(offered: Offered, state: Delivery, ...more: Command[]): Promise<void> {
    await this.control.writer.write([{ type: 'delivery', messages: [...offered.keys()], state }, ...more]);
  }

  /** A recovery has proved that the backend never began on its message, so it has had nothing that came with that. */
  async takeBack(): Promise<void> {
    const { steering = [], instruction, attempt } = this.task;
    const since = instruction ?? attempt.seq;
    const messages = steering.filter(({ offeredAt = 0 }) => offeredAt > since).map(({ seq }) => seq);
    if (messages.length > 0)
      await this.control.writer.write([{ type: 'delivery', messages, state: 'waiting' }]);
  }

  /** The newest that this turn has heard of. */
  private get task(): TaskRecord {
    const { task } = this.control.writer;
    return task.seq > this.seen.seq ? task : this.seen;
  }

  private deliver(): void {
    if (!this.steer || this.delivering || !this.isWaiting) return;
    if (this.control.state.stop || this.task.status.state !== 'TASK_STATE_WORKING') return;
    this.delivering = this.deliverOldest()
      .catch((err: unknown) => {
        this.steer = undefined;
        this.control.log.warn({ err }, 'a message may not have reached the agent');
      })
      .then(() => {
        this.delivering = undefined;
        this.deliver();
      });
  }

  private async deliverOldest(): Promise<void> {
    const offered = await this.take(1);
    const [message] = offered.values();
    if (!message) return;
    if (!this.control.state.stop && (await this.steer?.(message)))
      return this.settle(offered, 'delivered', JOINED);
    // Later messages must not overtake it.
    this.steer = undefined;
    await this.settle(offered, 'waiting');
  }
}
