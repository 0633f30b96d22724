import type { Agent } from '../config.js';
import { errors, hasCode } from '../errors.js';
import type { ContextKey, TaskRecord } from '../log/records.js';
import { advance } from '../log/state-machine.js';
import { isSettled } from '../model/states.js';
import type { Services } from '../services.js';
import { announce } from './announce.js';
import { failure } from './conclusion.js';
import { Expiries } from './expiries.js';
import { LiveTurn } from './live-turn.js';

const RETRY_MS = 1000;

/** Keeps each context moving. Only its head, the oldest task that has not ended, is ever given to the queue. */
export class Dispatcher {
  stopping = false;
  private readonly turns = new Map<string, LiveTurn>();

  private readonly expiries: Expiries;

  constructor(private readonly services: Services) {
    this.expiries = new Expiries(services, (task) => this.advance(task));
  }

  /** Picks up whatever the last router left: first the turns that had begun, since their work may be running. */
  async start(): Promise<void> {
    const { agents, queue, store } = this.services;
    for (const agent of agents.values()) {
      await queue.work(agent.name, agent.concurrency, (taskId) => this.takeSlot(agent, taskId));
    }
    const heads = await store.heads();
    const began = (task: TaskRecord): number => Number(task.status.state === 'TASK_STATE_WORKING');
    for (const head of heads.sort((a, b) => began(b) - began(a))) await this.dispatch(head);
  }

  /** Looks at the context's head again, after anything that may have made it runnable. */
  advance(context: ContextKey): void {
    if (this.stopping) return;
    this.services.store
      .head(context)
      .then((head) => head && this.dispatch(head))
      .catch((err: unknown) => {
        this.retry(err, () => {
          this.advance(context);
        });
      });
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.expiries.close();
    const turns = [...this.turns.values()];
    for (const turn of turns) turn.stop('shutdown');
    await Promise.all([this.services.queue.close(), ...turns.map((turn) => turn.ended)]);
  }

  private async dispatch(head: TaskRecord): Promise<void> {
    const agent = this.services.agents.get(head.runsOn);
    if (this.stopping) return;
    this.expiries.follow(head);
    if (!agent) {
      await this.failOrphan(head);
    } else if (head.cancelRequested) {
      // A cancel never waits for a slot.
      this.turnOf(agent, head);
    } else if (!isSettled(head.status.state)) {
      await this.services.queue.add(agent.name, head.id);
    }
  }

  private async takeSlot(agent: Agent, taskId: string): Promise<void> {
    try {
      const task = await this.services.store.task(taskId);
      if (task && !isSettled(task.status.state) && !this.stopping)
        await this.turnOf(agent, task).occupy(task);
    } catch (err) {
      this.retry(err, () => void this.services.queue.add(agent.name, taskId));
    }
  }

  private turnOf(agent: Agent, task: TaskRecord): LiveTurn {
    const live = this.turns.get(task.id);
    if (live) return live;
    const turn = new LiveTurn(this.services, agent, task, (asking) => this.expiries.follow(asking));
    this.turns.set(task.id, turn);
    void turn.ended.then((failed) => {
      this.turns.delete(task.id);
      this.expiries.forget(task.id);
      const next = (): void => {
        this.advance(task);
      };
      if (failed && !hasCode(failed, 'STALE_TURN')) this.retry(failed, next);
      else next();
    });
    return turn;
  }

  private async failOrphan({ id, runsOn }: TaskRecord): Promise<void> {
    const { task, entries } = await this.services.store.append(id, (current) => {
      const end = failure(errors.agentRemoved(runsOn, current.claim !== undefined));
      return advance(current, [end], new Date().toISOString());
    });
    if (entries.length > 0) announce(this.services, task);
    this.advance(task);
  }

  private retry(err: unknown, action: () => void): void {
    this.services.log.error({ err }, 'a task could not be moved on');
    if (!this.stopping) setTimeout(action, RETRY_MS).unref();
  }
}
