import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, DEFAULT_CONCURRENCY } from '../config.js';
import { errors, hasCode } from '../errors.js';
import { type ContextKey, contextKeyOf, type TaskRecord } from '../log/records.js';
import { advance } from '../log/state-machine.js';
import { isSettled } from '../model/states.js';
import type { Services } from '../services.js';
import { failure } from './conclusion.js';
import { Expiries } from './expiries.js';
import { LiveTurn } from './live-turn.js';
import { takeOver } from './takeover.js';

const RETRY_MS = 1000;
const STOP_MS = 15_000;
const WAITS_FOR_WORKSPACE = [{ text: 'Waiting for the workspace, which another task is changing.' }];

const hasBegun = (task: TaskRecord): boolean => task.status.state === 'TASK_STATE_WORKING';

/** Keeps each context moving. Only its head, the oldest task that has not ended, is ever given to the queue. */
export class Dispatcher {
  stopping = false;
  private readonly turns = new Map<string, LiveTurn>();
  private readonly expiries: Expiries;
  /** Queued tasks whose workspace was free so far, and that workspace. */
  private readonly nextInLine = new Map<string, string>();

  constructor(private readonly services: Services) {
    this.expiries = new Expiries(services, (task) => this.advance(task));
  }

  /** Picks up whatever the last router left: first the turns that had begun, since their work may be running. */
  async start(): Promise<void> {
    const { agents, queue, store, workspaces, announcer, node } = this.services;
    await announcer.catchUp([node, undefined]);
    for (const head of (await store.heads()).filter(hasBegun)) {
      const folder = this.workspaceOf(head);
      const agent = agents.get(head.runsOn);
      if (!agent || folder === undefined || (await this.placeOf(head)).place !== 'here') continue;
      // It waits for no slot, whose holder may be waiting for this very workspace.
      void this.turnOf(agent, head).occupy(head).finally(workspaces.seize(folder));
    }
    await this.sweep([]);
    for (const agent of agents.values()) {
      if (agent.backend.isElsewhere) continue;
      const slots = agent.concurrency ?? (workspaces.sharedBy(agent) === undefined ? DEFAULT_CONCURRENCY : 1);
      await queue.work(agent.name, slots, (taskId) => this.takeSlot(agent, taskId));
    }
  }

  /** Looks at every open context that no other node looks after, and takes over those of the nodes that are away. */
  async sweep(away: string[]): Promise<void> {
    const { store, announcer } = this.services;
    for (const head of (await store.heads()).sort((a, b) => Number(hasBegun(b)) - Number(hasBegun(a)))) {
      const { node, place } = await this.placeOf(head);
      if (node !== undefined && away.includes(node)) await this.takeFrom(node, head);
      else if (place !== 'elsewhere' && (head.cancelRequested || !this.turns.get(head.id)?.hasSlot))
        await this.dispatch(head);
    }
    if (away.length > 0) await announcer.catchUp(away);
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
    const { queue, workspaces, announcer } = this.services;
    workspaces.close();
    await queue.drain();
    this.stopping = true;
    this.expiries.close();
    const turns = [...this.turns.values()];
    for (const turn of turns) turn.shutDown();
    // A turn whose last write hangs is recovered by the next router.
    await Promise.race([
      Promise.all(turns.map((turn) => turn.ended)).then(() => announcer.flush()),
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

  private workspaceOf(task: TaskRecord): string | undefined {
    const agent = this.services.agents.get(task.runsOn);
    return agent && !agent.backend.isElsewhere
      ? this.services.workspaces.sharedBy(agent, task.agent)
      : undefined;
  }

  private async dispatch(head: TaskRecord): Promise<void> {
    const { agents, queue, revocation } = this.services;
    const agent = agents.get(head.runsOn);
    const { place, node } = await this.placeOf(head);
    if (this.stopping) return;
    const { state } = head.status;
    const isAnswered = state === 'TASK_STATE_SUBMITTED' && head.attempt.number > 1;
    if (place === 'elsewhere' && (head.cancelRequested || isAnswered))
      return queue.nudge(node, contextKeyOf(head));
    if (place === 'here') {
      this.expiries.follow(head);
      if (!agent || agent.backend.isElsewhere)
        return node === undefined ? this.failOrphan(head) : this.takeFrom(node, head);
      if (head.cancelRequested || (!hasBegun(head) && revocation(head))) {
        // Neither waits for a slot.
        this.turnOf(agent, head)[head.cancelRequested ? 'cancel' : 'reject']();
        return;
      }
      if (isAnswered && this.turns.get(head.id)?.takeAnswerAtWork(head)) return;
    }
    if (isSettled(state)) return;
    if (place !== 'elsewhere' && !hasBegun(head) && !head.status.message) this.noteWait(head);
    await queue.add(head.runsOn, head.id, { node, first: hasBegun(head) });
  }

  private noteWait(task: TaskRecord): void {
    const folder = this.workspaceOf(task);
    if (folder === undefined || this.turns.get(task.id)?.hasSlot) return;
    this.nextInLine.set(task.id, folder);
    this.explainWaits();
  }

  private explainWaits(): void {
    const { store, workspaces, log } = this.services;
    for (const [taskId, folder] of this.nextInLine) {
      if (!workspaces.isBusy(folder)) continue;
      this.nextInLine.delete(taskId);
      store
        .append(taskId, (task) =>
          advance(task, [{ type: 'wait', parts: WAITS_FOR_WORKSPACE }], new Date().toISOString()),
        )
        .catch((err: unknown) => log.debug({ taskId, err }, 'could not say what a task waits for'));
    }
  }

  private async takeSlot(agent: Agent, taskId: string): Promise<void> {
    const { store, queue, log, workspaces } = this.services;
    let release: (() => void) | undefined;
    try {
      let task = await store.task(taskId);
      const folder = task && !isSettled(task.status.state) ? this.workspaceOf(task) : undefined;
      if (folder !== undefined) {
        release = await workspaces.take(folder);
        if (!release) return;
        this.nextInLine.delete(taskId);
        this.explainWaits();
        task = await store.task(taskId);
      }
      if (!task || isSettled(task.status.state)) return;
      // Read after the task, since a claim and its node are written together.
      if ((await this.placeOf(task)).place === 'elsewhere') this.advance(task);
      else if (!this.stopping) await this.turnOf(agent, task).occupy(task);
    } catch (err) {
      log.error({ err }, 'a task could not be given its slot');
      setTimeout(() => void queue.add(agent.name, taskId).catch(() => undefined), RETRY_MS).unref();
    } finally {
      release?.();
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
    const { task } = await this.services.announcer.append(id, (current) => {
      const end = failure(errors.agentRemoved(runsOn, current.claim !== undefined));
      return advance(current, [end], new Date().toISOString());
    });
    this.advance(task);
  }

  private retry(err: unknown, context: ContextKey): void {
    if (this.stopping) return;
    this.services.log.error({ err }, 'a task could not be moved on');
    setTimeout(() => this.advance(context), RETRY_MS).unref();
  }
}
