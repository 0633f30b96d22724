import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Backend, Saved, Turn } from '../backend.js';
import type { Agent } from '../config.js';
import { errors, hasCode, publicError, type RouterError } from '../errors.js';
import type { Finish, Preparation } from '../hooks.js';
import { contextKeyOf, type ContextRecord, type TaskRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import type { Attempt } from '../log/task-log.js';
import type { Metadata } from '../model/wire.js';
import type { Services } from '../services.js';
import { callBackend } from './backend-call.js';
import type { Brake } from './brake.js';
import { doubtMetadata, type End, failedWith, failure, type Result } from './conclusion.js';
import { reachesFurther } from './fallback.js';
import { asStored, Output } from './output.js';
import type { Questions } from './questions.js';
import type { TurnWriter } from './turn-writer.js';

const FIRST_RECHECK_MS = 250;
const SLOWEST_RECHECK_MS = 10_000;

interface Surroundings {
  services: Services;
  agent: Agent;
  log: Logger;
  brake: Brake;
  writer: TurnWriter;
  questions: Questions;
}

/** How far a task's work has got, outside of any live turn. */
type Stage = 'not begun' | 'waiting' | 'running';

function stageOf({ status, attempt }: TaskRecord): Stage {
  if (status.state === 'TASK_STATE_WORKING') return 'running';
  return status.state === 'TASK_STATE_SUBMITTED' && attempt.number === 1 ? 'not begun' : 'waiting';
}

/** Decides which call of which backend a task needs (`run`, `recover` or `cancel`), and makes it. */
export class Work {
  private readonly output: Output;
  private readonly saved: Saved = {};
  private turn: Turn | undefined;

  constructor(private readonly at: Surroundings) {
    this.output = new Output(at.writer.task, at.agent.maxOutputBytes);
  }

  async perform(): Promise<Result> {
    const { services, agent, writer, log } = this.at;
    const { task } = writer;
    try {
      const [context, attempt] = await Promise.all([
        services.store.context(task),
        services.taskLog.attemptOf(task),
      ]);
      if (!context) throw errors.contextNotFound();
      Object.assign(this.saved, { task: task.saved, context: context.saved });

      const began = stageOf(task) === 'running';
      const backend = context.fallback ? agent.fallback : agent.backend;
      if (!backend) throw errors.agentRemoved(agent.name, began);
      if (task.cancelRequested) {
        // Work that had begun may have results for the `finish` hook.
        if (task.claim) this.turnFor(attempt, task.claim.settings);
        return await this.cancel(backend, stageOf(task));
      }
      if (!began) return await this.runOrFallBack(backend, context, attempt);

      const { claim } = await writer.write([{ type: 'claim', owner: services.owner }]);
      return await this.recheck(
        backend,
        this.turnFor(attempt, claim?.settings ?? {}),
        errors.routerRestarted(),
      );
    } catch (error) {
      if (hasCode(error, 'STALE_TURN')) throw error;
      return { kind: 'failed', error: publicError(error, log) };
    }
  }

  /** The task's last commands: what the `finish` hook adds, and then its end. */
  async finish(end: End): Promise<Command[]> {
    const { services, brake, log } = this.at;
    if (!this.turn) return [end];
    try {
      const finish: Finish = { turn: this.turn, state: end.state, artifacts: [] };
      const hung = brake.expired.then(() => Promise.reject(errors.finishHung()));
      await Promise.race([services.hooks.task.finish.promise(finish), hung]);
      return [
        ...finish.artifacts.map((artifact) => this.output.commandFor({ artifact, lastChunk: true })),
        end,
      ];
    } catch (error) {
      const shown = publicError(error, log);
      return [end.state === 'TASK_STATE_COMPLETED' ? failure(shown) : end];
    }
  }

  private async runOrFallBack(backend: Backend, context: ContextRecord, attempt: Attempt): Promise<Result> {
    const { services, agent, brake, writer, log } = this.at;
    if (attempt.erased) throw errors.promptNotKept();
    if (!context.opened) await services.hooks.context.open.promise(contextKeyOf(context));
    const result = await this.run(backend, attempt, context.opened ? undefined : { opened: true });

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
    const begun = await writer.write([claim, { type: 'begin', metadata }], context);
    if (begun.cancelRequested) return this.cancel(backend, attempt.number === 1 ? 'not begun' : 'waiting');
    if (brake.reason) return { kind: 'failed', error: errors.stoppedBeforeStart() };

    log.info({ backend: backend.name, attempt: attempt.number }, 'turn began');
    const turn = this.turnFor(attempt, settings);
    const result = await this.call(backend, 'run', turn);
    return failedWith(result, 'unknown') ? this.recheck(backend, turn, result.error) : result;
  }

  private async prepare(
    backend: Backend,
    { message }: Attempt,
  ): Promise<Pick<Preparation, 'settings' | 'metadata'>> {
    const { services, agent, writer } = this.at;
    const { task } = writer;
    const chosen = { settings: {}, metadata: { ...task.metadata } };
    const stored = (): typeof chosen => asStored(chosen).copy as typeof chosen;
    if (backend === agent.fallback) chosen.metadata.fallback = backend.name;
    try {
      const preparation = {
        ...contextKeyOf(task),
        taskId: task.id,
        message,
        backend: { ...backend.describe?.(), name: backend.name },
        baggage: task.attempt.baggage ?? {},
        ...chosen,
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
  private async recheck(backend: Backend, turn: Turn, doubt: RouterError): Promise<Result> {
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
    return brake.reason === 'cancel' ? this.cancel(backend, 'running') : { kind: 'failed', error: doubt };
  }

  private async cancel(backend: Backend, stage: Stage): Promise<Result> {
    const { services, brake, writer, log } = this.at;
    const stopped: Result = { kind: 'stopped' };
    const unconfirmed: Result = { kind: 'failed', error: errors.stopUnconfirmed() };
    brake.stop('cancel');
    await writer.write([{ type: 'claim', owner: services.owner }]);
    if (stage === 'not begun') return stopped;
    if (!backend.cancel) return stage === 'running' ? unconfirmed : stopped;
    try {
      await backend.cancel(this.saved);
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

  private turnFor({ message, number, question }: Attempt, settings: Metadata): Turn {
    const { brake, writer, questions, log } = this.at;
    this.turn = {
      ...contextKeyOf(writer.task),
      taskId: writer.task.id,
      message,
      attempt: number,
      question,
      settings,
      get baggage() {
        return writer.task.attempt.baggage ?? {};
      },
      get sender() {
        return writer.task.attempt.sender ?? 'caller';
      },
      saved: this.saved,
      get signal() {
        brake.heeded = true;
        return brake.signal;
      },
      log,
      ask: (content, options) => {
        brake.heeded = true;
        return questions.ask(content, options);
      },
      save: async (values) => {
        const { task, context } = asStored(values).copy as Saved;
        const commands: Command[] = 'task' in values ? [{ type: 'save', saved: task }] : [];
        await writer.write(commands, 'context' in values ? { saved: context } : undefined);
        Object.assign(this.saved, 'task' in values && { task }, 'context' in values && { context });
      },
    };
    return this.turn;
  }
}
