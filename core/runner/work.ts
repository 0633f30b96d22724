import { setTimeout as sleep } from 'node:timers/promises';
import { type Backend, describe, type Saved, type Turn } from '../backend.js';
import type { Agent } from '../config.js';
import { errors, hasCode, publicError, type RouterError } from '../errors.js';
import type { Finish, Preparation } from '../hooks.js';
import { contextKeyOf, type ContextRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import type { Attempt } from '../log/task-log.js';
import { copyOf } from '../model/json.js';
import type { Metadata } from '../model/wire.js';
import type { Services } from '../services.js';
import { callBackend } from './backend-call.js';
import {
  doubtMetadata,
  type End,
  failedWith,
  failure,
  type Result,
  type Stage,
  stageOf,
} from './conclusion.js';
import { reachesFurther } from './fallback.js';
import { asStored, Output } from './output.js';
import { arrivalOn } from './takeover.js';
import { BackendTurn, type TurnParts } from './turn.js';

const FIRST_RECHECK_MS = 250;
const SLOWEST_RECHECK_MS = 10_000;
const HISTORY_LOST = {
  text: 'The node that had this context has stayed away, so this turn began without its history.',
};

interface Surroundings extends TurnParts {
  readonly services: Services;
  readonly agent: Agent;
}

/** Decides which call of which backend a task needs (`run`, `recover` or `cancel`), and makes it. */
export class Work {
  private readonly output: Output;
  private readonly saved: Saved = {};
  private turn: Turn | undefined;
  private historyLost = false;

  constructor(private readonly at: Surroundings) {
    this.output = new Output(at.writer.task, at.agent.maxOutputBytes);
  }

  async perform(): Promise<Result> {
    const { services, agent, writer, log } = this.at;
    const { task } = writer;
    try {
      const [stored, attempt] = await Promise.all([
        services.store.context(task),
        services.taskLog.attemptOf(task),
      ]);
      if (!stored) throw errors.contextNotFound();
      const { change, historyLost } = arrivalOn(services.node, stored);
      const context = change ? { ...stored, ...change } : stored;
      this.historyLost = historyLost;
      Object.assign(this.saved, { task: copyOf(task.saved), context: copyOf(context.saved) });

      const began = stageOf(task) === 'running';
      const backend = context.fallback ? agent.fallback : agent.backend;
      if (!backend) throw errors.agentRemoved(agent.name, began);
      if (task.cancelRequested) return await this.cancel(backend, attempt, stageOf(task));
      if (!began) return await this.runOrFallBack(backend, context, attempt, change);

      const { claim } = await writer.write([{ type: 'claim', owner: services.owner }]);
      return await this.recheck(
        backend,
        attempt,
        this.turnFor(attempt, claim?.settings ?? {}),
        errors.routerRestarted(),
      );
    } catch (error) {
      // With no backend called yet, the task is simply taken up again once the store is back.
      if (hasCode(error, 'STALE_TURN') || (hasCode(error, 'STORE_UNAVAILABLE') && !this.turn)) throw error;
      return { kind: 'failed', error: publicError(error, log) };
    }
  }

  async callHook(name: 'pause' | 'resume'): Promise<void> {
    const { services, brake, writer, log } = this.at;
    const { turn } = this;
    if (!turn) return;
    await writer
      .patiently(() => services.hooks.task[name].promise(turn))
      .catch((error: unknown) => brake.fail(publicError(error, log)));
  }

  /** The task's last commands: what the `finish` hook adds, and then its end. */
  async finish(given: End): Promise<Command[]> {
    const { services, brake, writer, log } = this.at;
    const end = this.historyLost ? { ...given, parts: [...(given.parts ?? []), HISTORY_LOST] } : given;
    if (!this.turn || services.hooks.task.finish.taps.length === 0) return [end];
    try {
      const { turn } = this;
      const hung = brake.expired.then(() => Promise.reject(errors.finishHung()));
      const finish = await writer.patiently(async () => {
        const gathered: Finish = { turn, state: end.state, artifacts: [] };
        await Promise.race([services.hooks.task.finish.promise(gathered), hung]);
        return gathered;
      });
      return [
        ...finish.artifacts.map((artifact) => this.output.commandFor({ artifact, lastChunk: true })),
        end,
      ];
    } catch (error) {
      const shown = publicError(error, log);
      return [end.state === 'TASK_STATE_COMPLETED' ? failure(shown) : end];
    }
  }

  private async runOrFallBack(
    backend: Backend,
    context: ContextRecord,
    attempt: Attempt,
    arrival?: Partial<ContextRecord>,
  ): Promise<Result> {
    const { services, agent, brake, writer, log } = this.at;
    if (attempt.erased) throw errors.promptNotKept();
    const { open } = services.hooks.context;
    const opens = !context.opened && open.taps.length > 0;
    if (opens) await open.promise(contextKeyOf(context));
    const result = await this.run(backend, attempt, opens ? { ...arrival, opened: true } : arrival);

    const { fallback } = agent;
    const isFresh = !context.fallback && this.saved.context === undefined && attempt.number === 1;
    if (!failedWith(result, 'not-started') || !fallback || !isFresh || brake.reason) return result;
    if (reachesFurther(fallback, backend)) return result;

    log.warn(
      { code: result.error.code, fallback: fallback.name },
      'backend did not start; using the fallback',
    );
    const second = await this.run(fallback, attempt, { fallback: true });
    if (!failedWith(second, 'not-started')) return second;
    await writer.write([], { fallback: false });
    return result;
  }

  private async run(backend: Backend, attempt: Attempt, context?: Partial<ContextRecord>): Promise<Result> {
    const { services, brake, writer, log } = this.at;
    const { settings, metadata } = await this.prepare(backend, attempt);
    const claim = { type: 'claim', owner: services.owner, settings } as const;
    const begin: Command = this.historyLost
      ? { type: 'begin', parts: [HISTORY_LOST], metadata: { ...metadata, historyLost: true } }
      : { type: 'begin', metadata };
    const begun = await writer.write([claim, begin], context);
    if (begun.cancelRequested)
      return this.cancel(backend, attempt, attempt.number === 1 ? 'not begun' : 'waiting');
    if (brake.reason) return { kind: 'failed', error: errors.stoppedBeforeStart() };

    log.debug({ backend: backend.name, attempt: attempt.number }, 'turn began');
    const turn = this.turnFor(attempt, settings);
    const result = await this.call(backend, 'run', turn);
    return failedWith(result, 'unknown') ? this.recheck(backend, attempt, turn, result.error) : result;
  }

  private async prepare(
    backend: Backend,
    { message }: Attempt,
  ): Promise<Pick<Preparation, 'settings' | 'metadata'>> {
    const { services, agent, writer } = this.at;
    const { task } = writer;
    const chosen: Pick<Preparation, 'settings' | 'metadata'> = {
      settings: {},
      metadata: copyOf(task.metadata),
    };
    const stored = (): typeof chosen => asStored(chosen).copy as typeof chosen;
    if (backend === agent.fallback) chosen.metadata.fallback = backend.name;
    try {
      const {
        caller,
        agent: agentName,
        contextId,
        id: taskId,
        attempt: { baggage = {} },
      } = task;
      const { settings, metadata } = chosen;
      const preparation = {
        caller,
        agent: agentName,
        contextId,
        taskId,
        message,
        backend: describe(backend),
        baggage: copyOf(baggage),
        settings,
        metadata,
      };
      await services.hooks.task.prepare.promise(preparation);
    } catch (error) {
      // A plugin that refuses the turn may have noted why.
      await writer.write([{ type: 'progress', metadata: stored().metadata }]);
      throw error;
    }
    return stored();
  }

  /** Asks `recover` what became of the work, until it knows or the time for re-checking is up. */
  private async recheck(backend: Backend, attempt: Attempt, turn: Turn, doubt: RouterError): Promise<Result> {
    const { agent, brake, writer } = this.at;
    const parts = [{ text: `${doubt.message} The outcome is not known yet, and is being checked.` }];
    const giveUpAt = Date.now() + agent.recheckSeconds * 1000;
    for (let pause = FIRST_RECHECK_MS; backend.recover && !brake.reason; pause *= 2) {
      if (writer.task.metadata.bridgeState === undefined) {
        await writer.write([{ type: 'progress', parts, metadata: doubtMetadata(doubt) }]);
      }
      const result = await this.call(backend, 'recover', turn);
      const left = giveUpAt - Date.now();
      if (!failedWith(result, 'unknown')) return result;
      this.at.log.debug({ err: result.error }, 'no proof of the outcome yet');
      if (left <= 0 || result.error.code === 'NO_PROOF') break;
      await sleep(Math.min(pause, SLOWEST_RECHECK_MS, left), undefined, { signal: brake.signal }).catch(
        () => undefined,
      );
    }
    return brake.reason === 'cancel'
      ? this.cancel(backend, attempt, 'running')
      : { kind: 'failed', error: doubt };
  }

  private async cancel(backend: Backend, attempt: Attempt, stage: Stage): Promise<Result> {
    const { services, brake, writer, log } = this.at;
    const stopped: Result = { kind: 'stopped' };
    const unconfirmed: Result = { kind: 'failed', error: errors.stopUnconfirmed() };
    brake.stop('cancel');
    await writer.write([{ type: 'claim', owner: services.owner }]);
    if (stage === 'not begun') return stopped;
    // Work that had begun may have results for the `finish` hook.
    const turn = this.turn ?? this.turnFor(attempt, writer.task.claim?.settings ?? {});
    if (!backend.cancel) return stage === 'running' ? unconfirmed : stopped;
    try {
      await backend.cancel(this.saved, turn);
      return stopped;
    } catch (err) {
      log.warn({ err }, 'backend could not cancel');
      return unconfirmed;
    }
  }

  private call(backend: Backend, method: 'run' | 'recover', turn: Turn): Promise<Result> {
    const { services, brake, writer } = this.at;
    return callBackend({ backend, method, turn, hooks: services.hooks, brake, output: this.output, writer });
  }

  private turnFor(attempt: Attempt, settings: Metadata): Turn {
    return (this.turn = new BackendTurn(this.at, attempt, copyOf(settings), this.saved));
  }
}
