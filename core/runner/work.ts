import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Backend, describe, type Saved, type Turn } from '../backend.js';
import type { Agent } from '../config.js';
import { savedFor } from '../contexts.js';
import { errors, hasCode, publicError, type RouterError } from '../errors.js';
import type { Finish, Preparation } from '../hooks.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import { contextKeyOf, type ContextRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import { copyOf } from '../model/json.js';
import type { Metadata, Part } from '../model/wire.js';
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
import { HeldMessage } from './held-message.js';
import { asStored, Output } from './output.js';
import { arrivalOn } from './takeover.js';
import { BackendTurn, type HeldAttempt, type TurnParts } from './turn.js';

const FIRST_RECHECK_MS = 250;
const SLOWEST_RECHECK_MS = 10_000;
const BACKEND_CHANGED = {
  text: 'This context was begun by another backend, so this turn began without its history.',
};
const NODE_AWAY = {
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
  private message: HeldMessage | undefined;
  /** Says why the turn lacks its context's history, if it does. */
  private historyLost: Part | undefined;
  /** After a stop, the next router can find out what became of the turn. */
  isRecoverable = true;

  constructor(private readonly at: Surroundings) {
    this.output = new Output(at.writer.task, at.agent.maxOutputBytes);
  }

  async perform(): Promise<Result> {
    const { services, agent, brake, writer, log } = this.at;
    const { task } = writer;
    try {
      const [stored, attempt] = await Promise.all([services.store.context(task), this.readAttempt()]);
      if (!stored) throw errors.contextNotFound();
      const arrival = arrivalOn(services.node, stored);
      const context = arrival.change ? { ...stored, ...arrival.change } : stored;
      const stage = stageOf(task);
      const backend = context.fallback ? agent.fallback : agent.backend;
      if (!backend) throw errors.agentRemoved(agent.name, stage === 'running');

      const { backend: begunBy = backend.name, settings = {} } = task.claim ?? {};
      const isOwn = begunBy === backend.name;
      this.saved.task = isOwn ? copyOf(task.saved) : undefined;
      this.saved.context = savedFor(backend, context);
      if (!isOwn && stage !== 'not begun') {
        // Only the backend that began the work knows what became of it, or can stop it.
        this.turnFor(backend, attempt, settings);
        return { kind: 'failed', error: errors.backendChanged(begunBy) };
      }
      if (task.cancelRequested || brake.fault) return await this.cancel(backend, attempt, stage);
      if (stage !== 'running') {
        const isForeign = context.saved !== undefined && this.saved.context === undefined;
        this.historyLost = isForeign ? BACKEND_CHANGED : arrival.historyLost ? NODE_AWAY : undefined;
        const change = isForeign ? { ...arrival.change, saved: undefined } : arrival.change;
        return await this.runOrFallBack(backend, context, attempt, change);
      }

      await writer.write([{ type: 'claim', owner: services.owner }]);
      const doubt = errors.routerRestarted();
      const result = await this.recheck(backend, attempt, this.turnFor(backend, attempt, settings), doubt);
      // Format 1 does not say which backend began a turn, so this one's word that it began none is no proof.
      const isUnproven = task.claim?.backend === undefined && failedWith(result, 'not-started');
      return isUnproven ? { kind: 'failed', error: doubt } : result;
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

  putMessageAside(): void {
    try {
      this.message?.putAside(this.at.services.stateDir);
    } catch (err) {
      this.at.log.warn({ err }, 'a waiting task keeps its message in memory');
    }
  }

  takeMessageBack(): void {
    this.message?.takeBack();
  }

  /** The task's last commands: what the `finish` hook adds, and then its end. */
  async finish(given: End): Promise<Command[]> {
    const { services, brake, writer, log } = this.at;
    const end = this.historyLost ? { ...given, parts: [...(given.parts ?? []), this.historyLost] } : given;
    if (!this.turn || services.hooks.task.finish.taps.length === 0) return [end];
    try {
      const { turn } = this;
      const bytesLeft = this.at.agent.maxOutputBytes - this.output.bytes;
      const hung = brake.expired.then(() => Promise.reject(errors.finishHung()));
      const finish = await writer.patiently(async () => {
        const gathered: Finish = { turn, state: end.state, artifacts: [], bytesLeft };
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

  private async readAttempt(): Promise<HeldAttempt> {
    const attempt = await this.at.services.taskLog.attemptOf(this.at.writer.task);
    this.message = new HeldMessage(attempt.message);
    return { ...attempt, message: this.message };
  }

  private async runOrFallBack(
    backend: Backend,
    context: ContextRecord,
    attempt: HeldAttempt,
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

  private async run(
    backend: Backend,
    attempt: HeldAttempt,
    context?: Partial<ContextRecord>,
  ): Promise<Result> {
    const { services, brake, writer, log } = this.at;
    const { settings, metadata } = await this.prepare(backend, attempt);
    const reserved = this.reservedKeys(metadata);
    const claim = {
      type: 'claim',
      owner: services.owner,
      settings,
      backend: backend.name,
      reserved,
    } as const;
    const isHandedOver = (writer.task.claim?.backend ?? backend.name) !== backend.name;
    if (isHandedOver) this.saved.task = undefined;
    const forget: Command[] = isHandedOver ? [{ type: 'save', saved: undefined }] : [];
    const begin: Command = this.historyLost
      ? { type: 'begin', parts: [this.historyLost], metadata: { ...metadata, historyLost: true } }
      : { type: 'begin', metadata };
    const begun = await writer.write([claim, ...forget, begin], context);
    if (begun.cancelRequested)
      return this.cancel(backend, attempt, attempt.number === 1 ? 'not begun' : 'waiting');
    if (brake.reason) return { kind: 'failed', error: errors.stoppedBeforeStart() };

    log.debug({ backend: backend.name, attempt: attempt.number }, 'turn began');
    this.isRecoverable = backend.recover !== undefined;
    const turn = this.turnFor(backend, attempt, settings);
    const result = await this.call(backend, 'run', turn);
    return failedWith(result, 'unknown') ? this.recheck(backend, attempt, turn, result.error) : result;
  }

  /** Before the first turn, all of a task's metadata is from its entry and from plugins. */
  private reservedKeys(prepared: Metadata): string[] | undefined {
    const { claim, metadata } = this.at.writer.task;
    const earlier = claim?.backend ? (claim.reserved ?? []) : claim ? [] : Object.keys(metadata);
    const keys = new Set([...earlier, ...Object.keys(prepared)].filter((key) => !ROUTER_KEYS.includes(key)));
    return keys.size > 0 ? [...keys] : undefined;
  }

  /** Resolves with the turn's settings, and with what plugins have changed of the task's metadata. */
  private async prepare(
    backend: Backend,
    { message }: HeldAttempt,
  ): Promise<Pick<Preparation, 'settings' | 'metadata'>> {
    const { services, agent, writer } = this.at;
    const { task } = writer;
    const chosen: Pick<Preparation, 'settings' | 'metadata'> = {
      settings: {},
      metadata: copyOf(task.metadata),
    };
    if (backend === agent.fallback) chosen.metadata.fallback = backend.name;
    const stored = (): typeof chosen => {
      const changed = Object.entries(without(chosen.metadata, ROUTER_KEYS)).filter(
        ([key, value]) => !isDeepStrictEqual(value, task.metadata[key]),
      );
      if (backend === agent.fallback) changed.push(['fallback', backend.name]);
      return asStored({ ...chosen, metadata: Object.fromEntries(changed) }).copy as typeof chosen;
    };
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
        message: message.get(),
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
  private async recheck(
    backend: Backend,
    attempt: HeldAttempt,
    turn: Turn,
    doubt: RouterError,
  ): Promise<Result> {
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

  private async cancel(backend: Backend, attempt: HeldAttempt, stage: Stage): Promise<Result> {
    const { services, brake, writer, log } = this.at;
    const stopped: Result = { kind: 'stopped' };
    const unconfirmed: Result = { kind: 'failed', error: errors.stopUnconfirmed() };
    brake.stop('cancel');
    await writer.write([{ type: 'claim', owner: services.owner }]);
    if (stage === 'not begun') return stopped;
    // Work that had begun may have results for the `finish` hook.
    const turn = this.turn ?? this.turnFor(backend, attempt, writer.task.claim?.settings ?? {});
    if (!backend.cancel) return stage === 'running' ? unconfirmed : stopped;
    try {
      if ((await backend.cancel(this.saved, turn)) !== 'finished') return stopped;
      const result = await this.call(backend, 'recover', turn);
      return result.kind === 'ended' ? result : stopped;
    } catch (err) {
      log.warn({ err }, 'backend could not cancel');
      return unconfirmed;
    }
  }

  private call(backend: Backend, method: 'run' | 'recover', turn: Turn): Promise<Result> {
    const { services, brake, writer } = this.at;
    return callBackend({ backend, method, turn, hooks: services.hooks, brake, output: this.output, writer });
  }

  private turnFor({ name }: Backend, attempt: HeldAttempt, settings: Metadata): Turn {
    return (this.turn = new BackendTurn(this.at, name, attempt, copyOf(settings), this.saved));
  }
}
