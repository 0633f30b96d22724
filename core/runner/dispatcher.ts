import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../config.js';
import { errors, hasCode } from '../errors.js';
import { type ContextKey, contextKeyOf, type TaskRecord } from '../log/records.js';
import { advance } from '../log/state-machine.js';
import { isSettled } from '../model/states.js';
import type { Services } from '../services.js';
import { announce } from './announce.js';
import { failure } from './conclusion.js';
import { Expiries } from './expiries.js';
import { LiveTurn } from './live-turn.js';
import { takeOver } from './takeover.js';

const RETRY_MS = 1000;
const STOP_MS = 15_000;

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
    const { agents, queue } = this.services;
    await this.sweep([]);
    for (const agent of agents.values()) {
      if (!agent.backend.isElsewhere)
        await queue.work(agent.name, agent.concurrency, (taskId) => this.takeSlot(agent, taskId));
    }
  }

  /** Looks at every open context that no other node looks after, and takes over those of the nodes that are away. */
  async sweep(away: string[]): Promise<void> {
    const began = (task: TaskRecord): number => Number(task.status.state === 'TASK_STATE_WORKING');
    for (const head of (await this.services.store.heads()).sort((a, b) => began(b) - began(a))) {
      const { node, place } = await this.placeOf(head);
      if (node !== undefined && away.includes(node)) await this.takeFrom(node, head);
      else if (place !== 'elsewhere' && (head.cancelRequested || !this.turns.get(head.id)?.hasSlot))
        await this.dispatch(head);
    }
  }

  /** Looks at the context's head again, after anything that may have made it runnable. */
  advance(context: ContextKey): void {
    if (this.stopping) return;
    this.services.store
      .head(context)
      .then((head) => head && this.dispatch(head))
      .catch((err: unknown) => this.retry(err, context));
  }

  async stop(): Promise<void> {
    await this.services.queue.drain();
    this.stopping = true;
    this.expiries.close();
    const turns = [...this.turns.values()];
    for (const turn of turns) turn.stop('shutdown');
    // A turn whose last write hangs is recovered by the next router.
    await Promise.race([
      Promise.all(turns.map((turn) => turn.ended)),
      sleep(STOP_MS, undefined, { ref: false }),
    ]);
  }

  /** Where there is only one router, every context is here. Among nodes, a new one is nowhere until its first turn. */
  private async placeOf(
    context: ContextKey,
  ): Promise<{ place: 'here' | 'elsewhere' | 'nowhere'; node?: string }> {
    const { node: own, store } = this.services;
    if (own === undefined) return { place: 'here' };
    const node = (await store.context(context))?.node;
    return { node, place: node === undefined ? 'nowhere' : node === own ? 'here' : 'elsewhere' };
  }

  private async dispatch(head: TaskRecord): Promise<void> {
    const { agents, queue } = this.services;
    const agent = agents.get(head.runsOn);
    const { place, node } = await this.placeOf(head);
    if (this.stopping) return;
    if (place === 'elsewhere' && head.cancelRequested) return queue.nudge(node, contextKeyOf(head));
    if (place === 'here') {
      this.expiries.follow(head);
      if (!agent || agent.backend.isElsewhere)
        return node === undefined ? this.failOrphan(head) : this.takeFrom(node, head);
      if (head.cancelRequested) {
        // A cancel never waits for a slot.
        this.turnOf(agent, head).stop('cancel');
        return;
      }
    }
    const { state } = head.status;
    if (!isSettled(state))
      await queue.add(head.runsOn, head.id, { node, first: state === 'TASK_STATE_WORKING' });
  }

  private async takeSlot(agent: Agent, taskId: string): Promise<void> {
    const { store, queue, log } = this.services;
    try {
      const task = await store.task(taskId);
      if (!task || isSettled(task.status.state)) return;
      // Read after the task, since a claim and its node are written together.
      if ((await this.placeOf(task)).place === 'elsewhere') this.advance(task);
      else if (!this.stopping) await this.turnOf(agent, task).occupy(task);
    } catch (err) {
      log.error({ err }, 'a task could not be given its slot');
      setTimeout(() => void queue.add(agent.name, taskId).catch(() => undefined), RETRY_MS).unref();
    }
  }

  private turnOf(agent: Agent, task: TaskRecord): LiveTurn {
    const live = this.turns.get(task.id);
    if (live) return live;
    const turn = new LiveTurn(this.services, agent, task, {
      asked: (asking) => this.expiries.follow(asking),
      withdrawn: (working) => this.advance(working),
    });
    this.turns.set(task.id, turn);
    void turn.ended.then((failed) => {
      this.turns.delete(task.id);
      this.expiries.forget(task.id);
      if (failed && !hasCode(failed, 'STALE_TURN')) this.retry(failed, task);
      else this.advance(task);
    });
    return turn;
  }

  private async takeFrom(node: string, head: TaskRecord): Promise<void> {
    await takeOver(this.services, head, node);
    this.advance(head);
  }

  private async failOrphan({ id, runsOn }: TaskRecord): Promise<void> {
    const { task, entries } = await this.services.store.append(id, (current) => {
      const end = failure(errors.agentRemoved(runsOn, current.claim !== undefined));
      return advance(current, [end], new Date().toISOString());
    });
    if (entries.length > 0) announce(this.services, task);
    this.advance(task);
  }

  private retry(err: unknown, context: ContextKey): void {
    if (this.stopping) return;
    this.services.log.error({ err }, 'a task could not be moved on');
    setTimeout(() => this.advance(context), RETRY_MS).unref();
  }
}
