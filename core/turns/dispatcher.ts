import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, DEFAULT_CONCURRENCY, MAX_SECONDS } from '../api/config.js';
import { errors, hasCode } from '../api/errors.js';
import type { LiveTask } from '../api/reload.js';
import type { TaskRecord } from '../log/records.js';
import { advance, answerOnBehalf, type End, failure } from '../log/state-machine.js';
import type { ContextKey } from '../model/context.js';
import { deferred } from '../model/deferred.js';
import { isSettled } from '../model/states.js';
import type { Job } from '../store/contract.js';
import type { Dependencies } from './dependencies.js';
import { inspectLeftQuestion } from './left-questions.js';
import { LimitHolds } from './limits.js';
import { LiveTurn, type TurnListener } from './turn.js';

const RETRY_MS = 1000;
const STOP_MS = 15_000;
const WAITS_FOR_WORKSPACE = [{ text: 'Waiting for the workspace, which another task is changing.' }];
const NO_ANSWER = [{ text: 'No answer came in time.' }];

const isWorking = (task: TaskRecord): boolean => task.status.state === 'TASK_STATE_WORKING';

/** Keeps each context moving. Only its head, the oldest task that has not ended, is ever given to the queue. */
export class Dispatcher implements TurnListener {
  stopping = false;
  /** Resolves once the `settled` hooks that the last router left undone have been started. */
  readonly caughtUp = deferred();
  /** Called when a turn has ended that began before a reload. */
  onOutdatedTurnEnded: (() => void) | undefined;
  private readonly turns = new Map<string, LiveTurn>();
  private readonly lastTurnEnded = deferred();
  /** The timers of questions that expire, by task. */
  private readonly expiries = new Map<string, NodeJS.Timeout>();
  /** Queued tasks whose workspace was free so far, and that workspace. */
  private readonly nextInLine = new Map<string, string>();
  private readonly limits: LimitHolds;
  /** How many drains keep new turns from beginning. */
  private holds = 0;

  /** A reload replaces the `dependencies` that new turns get. */
  constructor(public dependencies: Dependencies) {
    this.limits = new LimitHolds(dependencies.store, (context) => this.dispatch(context));
  }

  /** Picks up whatever the last router left: first the turns that had begun, since their work may be running. */
  async start(): Promise<void> {
    const { agents, store, workspaces, notifier, sharing } = this.dependencies;
    await notifier.catchUp([sharing?.name, undefined]);
    this.caughtUp.resolve();
    for (const head of (await store.heads()).sort((a, b) => Number(isWorking(b)) - Number(isWorking(a)))) {
      const agent = agents.get(head.runsOn);
      const folder = isWorking(head) ? this.workspaceOf(head) : undefined;
      if (!agent || folder === undefined) await this.dispatchHead(head);
      // It waits for no slot, whose holder may be waiting for this very workspace.
      else if (!(await sharing?.forward(head)))
        void this.ensureTurn(agent, head).occupy(head).finally(workspaces.seize(folder));
    }
    await this.work();
  }

  /** Applies new `dependencies` to the slots and to the tasks that wait. */
  async reconfigure(): Promise<void> {
    await this.work();
    await this.dispatchAll();
  }

  /** Begins no turn until the function that it returns is called. Live turns go on, and get their answers. */
  holdNewTurns(): () => Promise<void> {
    const { queue } = this.dependencies;
    if (this.holds++ === 0) queue.setDraining?.(true);
    return async () => {
      if (--this.holds > 0 || this.stopping) return;
      queue.setDraining?.(false);
      await this.dispatchAll();
    };
  }

  get liveTurns(): LiveTurn[] {
    return [...this.turns.values()];
  }

  liveTasks(): LiveTask[] {
    return this.liveTurns.map(({ writer: { task }, state }) => ({
      id: task.id,
      agent: task.agent,
      caller: task.caller,
      isAsking: state.question.name === 'open' && !state.stop,
    }));
  }

  /** Looks at the context's head again, after anything that may have made it runnable. It never rejects. */
  async dispatch(context: ContextKey): Promise<void> {
    try {
      const head = this.stopping ? undefined : await this.dependencies.store.head(context);
      if (head) await this.dispatchHead(head);
    } catch (error) {
      this.dispatchLater(context, error);
    }
  }

  changed(task: TaskRecord): void {
    void this.dispatch(task);
  }

  ended(task: TaskRecord, error?: unknown): void {
    const isOutdated = this.isOutdated(task);
    this.turns.delete(task.id);
    if (isOutdated && !this.stopping) this.onOutdatedTurnEnded?.();
    this.clearExpiry(task.id);
    if (task.park) this.limits.update(task);
    if (this.stopping && this.turns.size === 0) this.lastTurnEnded.resolve();
    if (error && !hasCode(error, 'STALE_TURN')) this.dispatchLater(task, error);
    else void this.dispatch(task);
  }

  async stop(): Promise<void> {
    const { queue, workspaces, notifier } = this.dependencies;
    workspaces.close();
    await queue.drain();
    this.stopping = true;
    this.limits.close();
    for (const timer of this.expiries.values()) clearTimeout(timer);
    if (this.turns.size === 0) this.lastTurnEnded.resolve();
    for (const turn of this.turns.values()) turn.shutDown();
    // A turn whose last write hangs is recovered by the next router.
    await Promise.race([
      this.lastTurnEnded.promise.then(() => notifier.flush()),
      sleep(STOP_MS, undefined, { ref: false }),
    ]);
  }

  private async work(): Promise<void> {
    const { agents, queue, workspaces } = this.dependencies;
    for (const agent of agents.values()) {
      const slots = agent.concurrency ?? (workspaces.sharedBy(agent) === undefined ? DEFAULT_CONCURRENCY : 1);
      await queue.work(agent.name, slots, (job) => this.runJob(job));
    }
  }

  private async dispatchAll(): Promise<void> {
    for (const head of await this.dependencies.store.heads()) await this.dispatch(head);
  }

  /** Whether the task has a live turn that began before a reload. That stays here, even if its agent has gone. */
  private isOutdated({ id }: TaskRecord): boolean {
    const turn = this.turns.get(id);
    return turn !== undefined && turn.dependencies !== this.dependencies;
  }

  private agentOf(task: TaskRecord): Agent | undefined {
    return this.turns.get(task.id)?.agent ?? this.dependencies.agents.get(task.runsOn);
  }

  /** Whether a drain keeps the task from beginning a turn. One that is WORKING has begun it. */
  private isHeld(task: TaskRecord): boolean {
    return this.holds > 0 && !this.turns.has(task.id) && !isWorking(task);
  }

  private async dispatchHead(head: TaskRecord): Promise<void> {
    const { queue, sharing } = this.dependencies;
    if ((sharing && !this.isOutdated(head) && (await sharing.forward(head))) || this.stopping) return;
    const agent = this.agentOf(head);
    if (!agent) return this.failOrphan(head);
    this.setExpiry(head);

    const rejection = this.rejectionOf(head);
    const turn = this.turns.get(head.id);
    // Neither a cancel nor a rejection waits for a slot.
    if (rejection || head.cancelRequested) this.ensureTurn(agent, head).stop('cancel', rejection);
    else if (turn?.isAtWork) turn.takeAnswer(head);
    else if (!isSettled(head.status.state) && (turn ?? !this.limits.holds(head))) {
      if (!isWorking(head) && !head.status.message && !turn?.hasSlot) this.noteWait(head);
      await queue.add(head);
    } else if (head.question && !turn) await inspectLeftQuestion(this.dependencies, agent, head);
  }

  /** Holds one of the agent's slots, and its workspace if that is shared, until the task's turn ends or pauses. */
  private async runJob(job: Job): Promise<void> {
    const { id: taskId } = job;
    const { dependencies } = this;
    const { store, workspaces, sharing } = dependencies;
    let release: (() => void) | undefined;
    try {
      let task = await store.task(taskId);
      if (task && this.isHeld(task)) return;
      const folder = task && !isSettled(task.status.state) ? this.workspaceOf(task) : undefined;
      if (folder !== undefined) {
        release = await workspaces.take(folder);
        if (!release) return;
        this.nextInLine.delete(taskId);
        this.explainWaits();
        task = await store.task(taskId);
      }
      if (!task || isSettled(task.status.state)) return;
      if ((sharing && !this.isOutdated(task) && (await sharing.forward(task))) || this.stopping) return;
      if (this.isHeld(task)) return;
      const agent = this.agentOf(task);
      // After a reload meanwhile, it may need another workspace.
      if (!agent || (dependencies !== this.dependencies && this.workspaceOf(task) !== folder))
        return void this.dispatch(task);
      const rejection = this.rejectionOf(task);
      if (!rejection && !this.turns.has(taskId) && this.limits.holds(task)) return;
      const turn = this.ensureTurn(agent, task);
      if (rejection) turn.stop('cancel', rejection);
      await turn.occupy(task);
    } catch (err) {
      this.dispatchLater(job, err);
    } finally {
      release?.();
    }
  }

  private ensureTurn(agent: Agent, task: TaskRecord): LiveTurn {
    const turn = this.turns.get(task.id) ?? new LiveTurn(this.dependencies, agent, task, this).start();
    this.turns.set(task.id, turn);
    return turn;
  }

  private rejectionOf(task: TaskRecord): End | undefined {
    if (isWorking(task) || task.cancelRequested) return undefined;
    const { caller, agent, contextId, id: taskId, createdAt } = task;
    const error = this.dependencies.hooks.reject.call({ caller, agent, contextId, taskId, createdAt });
    return error && { ...failure(error), state: 'TASK_STATE_REJECTED' };
  }

  private async failOrphan({ id, runsOn }: TaskRecord): Promise<void> {
    const { task } = await this.dependencies.notifier.append(id, (current) =>
      advance(current, [failure(errors.agentRemoved(runsOn, current.claim !== undefined))]),
    );
    void this.dispatch(task);
  }

  private dispatchLater(context: ContextKey, err: unknown): void {
    if (this.stopping) return;
    this.dependencies.log.error({ err }, 'a task could not be moved on');
    setTimeout(() => void this.dispatch(context), RETRY_MS).unref();
  }

  private workspaceOf(task: TaskRecord): string | undefined {
    const { agents, workspaces } = this.turns.get(task.id)?.dependencies ?? this.dependencies;
    const agent = agents.get(task.runsOn);
    return agent && workspaces.sharedBy(agent, task.agent);
  }

  private noteWait(task: TaskRecord): void {
    const folder = this.workspaceOf(task);
    if (folder === undefined) return;
    this.nextInLine.set(task.id, folder);
    this.explainWaits();
  }

  private explainWaits(): void {
    const { store, workspaces, log } = this.dependencies;
    for (const [taskId, folder] of this.nextInLine) {
      if (!workspaces.isBusy(folder)) continue;
      this.nextInLine.delete(taskId);
      store
        .append(taskId, (task) => advance(task, [{ type: 'wait', parts: WAITS_FOR_WORKSPACE }]))
        .catch((err: unknown) => log.debug({ taskId, err }, 'could not say what a task waits for'));
    }
  }

  /** Ends the wait for an answer when its time is up, whether or not the question's turn is still live. */
  private setExpiry(task: TaskRecord, leastMs = 0): void {
    this.clearExpiry(task.id);
    if (task.question?.expiresAt === undefined) return;
    const ms = Math.max(Date.parse(task.question.expiresAt) - Date.now(), leastMs);
    const whenDue = (): void => (ms > MAX_SECONDS * 1000 ? this.setExpiry(task) : this.expire(task));
    this.expiries.set(task.id, setTimeout(whenDue, Math.min(ms, MAX_SECONDS * 1000)).unref());
  }

  private clearExpiry(taskId: string): void {
    clearTimeout(this.expiries.get(taskId));
    this.expiries.delete(taskId);
  }

  private expire(task: TaskRecord): void {
    const answer = answerOnBehalf('expiry', task.id, NO_ANSWER, task.status.message?.messageId);
    this.dependencies.store
      .append(task.id, (current) => advance(current, [answer]))
      .then(
        () => this.dispatch(task),
        // Any other refusal means that the question has been answered meanwhile.
        (error: unknown) => hasCode(error, 'STORE_UNAVAILABLE') && this.setExpiry(task, RETRY_MS),
      );
  }
}
