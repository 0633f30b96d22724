import { randomUUID } from 'node:crypto';
import { type BackendEvent, errors, hasCode, type Part, RouterError } from '../../../core/index.js';
import { choicesOf, processes, type TurnChoices } from '../../kits/agent/index.js';
import type { Profile } from '../client/profile.js';
import type { CodexTurn } from '../client/protocol.js';
import { recordedResponses, usageOfAll } from '../client/thread-record.js';
import { codexErrors, notStarted, Refusal, turnFailure } from '../errors.js';
import { inputOf } from '../input/input.js';
import { outputSchemaOf } from '../input/output-schema.js';
import { HISTORY_LOST, Transcript } from '../transcript/transcript.js';
import { AppServer } from './app-server.js';
import { openRemarksIn } from './asking/prompt.js';
import { Requests } from './asking/requests.js';
import { followTurn, saveImageIds, type TurnPlan } from './follow-turn.js';
import type { Installation } from './installation.js';
import type { RouterTurn, SavedTask, SavedTurn } from './saved.js';
import { Steering } from './steering.js';
import { findTurn } from './threads/evidence.js';
import { openThread } from './threads/open-thread.js';
import { itemsOfSubAgents, wasSubAgentCutOff } from './threads/sub-agents.js';
import type { Thread } from './threads/thread.js';

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** One task's work with Codex. That is one Codex turn, and one more for each reply that comes after its turn has gone. */
export class Job {
  readonly steering = new Steering();
  private readonly transcript: Transcript;
  private readonly requests: Requests;
  private readonly choices: TurnChoices;
  /** The Codex that had the turn is lost, and was not seen to end with all that it had started. */
  private mayStillRun = false;

  constructor(
    private readonly codex: Installation,
    private readonly turn: RouterTurn,
  ) {
    this.transcript = new Transcript(turn.taskId, turn.saved.task?.images);
    this.requests = new Requests(turn, { ...codex.settings, routerId: codex.host.routerId });
    this.choices = choicesOf(turn, codex.settings.workspace);
  }

  async *run(): Events {
    const { turn, requests } = this;
    if (turn.question) {
      await requests.resume(!AppServer.withTag(turn.saved.task?.process ?? ''));
      yield* this.catchUp();
    } else {
      requests.asker.refuseRepeatedDecision();
      yield* this.withServer((server) => this.begin(server));
    }
    yield* this.finish();
  }

  async *recover(): Events {
    const { saved, message, question } = this.turn;
    // The saved turn is an earlier one of the task, and the one that was due had not been started.
    if (!question && (saved.task?.messageId ?? message.messageId) !== message.messageId)
      throw codexErrors.neverSent();
    this.requests.asker.replyMayBeLate = true;
    const found = yield* this.catchUp();
    if (!this.requests.waiting || found?.status === 'failed') {
      // Codex does not sync its record to disk, so a turn that is missing from it may still have run.
      if (!found) throw errors.outcomeUnknown(codexErrors.noRecord());
      if (found.status === 'interrupted' && this.mayStillRun) throw errors.stopUnconfirmed();
      assertCompleted(found);
    }
    yield* this.finish();
  }

  /** Follows the task's newest turn if it still runs, and then reads the task's work so far from Codex's own record. */
  private async *catchUp(): Events<CodexTurn | undefined> {
    const saved = this.turn.saved.task;
    if (!saved) throw codexErrors.neverSent();
    try {
      return yield* this.withServer((server) => this.rejoin(server, saved));
    } catch (error) {
      throw error instanceof RouterError && error.outcome !== 'not-started'
        ? error
        : codexErrors.noEvidence(error);
    }
  }

  private async *finish(): Events {
    for (let parts; (parts = await this.requests.nextInput()).length > 0;) {
      const input = parts;
      yield* this.withServer((server) => this.start(server, input));
    }
    if (this.requests.cutShort) this.turn.signal.throwIfAborted();
    const { historyLost = false, outputSchema } = this.turn.saved.task ?? {};
    yield* this.transcript.ending({ historyLost, outputSchema, diff: this.choices.diff });
  }

  /** Has `work` use the app-server. A question that is open when Codex dies stays open, and the task with it. */
  private async *withServer<T>(work: (server: AppServer) => Events<T>): Events<T | undefined> {
    const { caller, agent, contextId } = this.turn;
    const unlock = await this.codex.locks.take(JSON.stringify([caller, agent, contextId]));
    const lease = await this.codex.warm
      .lease(() => this.requests.blocked)
      .catch((error: unknown) => (unlock(), notStarted(error)));
    try {
      return yield* work(lease.agent);
    } catch (error) {
      lease.agent.lacksCredentials ||= hasCode(error, 'PROVIDER_UNAUTHORIZED');
      if (!hasCode(error, 'CODEX_EXITED') || !this.requests.waiting) throw error;
      return undefined;
    } finally {
      lease.release();
      unlock();
    }
  }

  private async *begin(server: AppServer): Events {
    const { turn, choices } = this;
    const saved = turn.saved.task;
    // Where the patch is Codex's own, it includes the edits of the turns that a limit has cut short.
    if (saved && choices.diff) {
      const turns = await turnsOf(server, [...saved.earlier, saved]).catch(notStarted);
      this.transcript.replay(
        turns.slice(turns.findLastIndex(({ status }) => status === 'completed') + 1),
        choices.workspace,
      );
    }
    yield* this.start(server);
  }

  /** The task's own message is no argument, which would keep its files in memory for the whole turn. */
  private async *start(server: AppServer, reply?: Part[]): Events {
    const { turn, codex, choices } = this;
    // The files go to disk first, for the sandbox to be opened for them.
    const input = await this.inputFor(reply ?? turn.message.parts).catch(notStarted);
    const { profile, setup } = await codex.setUp(server, turn).catch(notStarted);
    if (!codex.loggedIn) throw codexErrors.notLoggedIn();
    const { thread, context, historyLost } = await openThread(server, turn.saved.context, setup).catch(
      notStarted,
    );
    try {
      await thread.idle().catch(notStarted);
      yield {
        status: { message: historyLost ? HISTORY_LOST : undefined },
        metadata: {
          codexThreadId: thread.id,
          model: choices.model ?? profile.model,
          ...(historyLost && { historyLost }),
        },
      };
      const before = turn.saved.task;
      const task: SavedTask = {
        ...before,
        threadId: thread.id,
        clientId: randomUUID(),
        messageId: turn.message.messageId,
        earlier: before ? [...before.earlier, { threadId: before.threadId, clientId: before.clientId }] : [],
        process: server.process.tag,
        began: processes.processClock(),
        historyLost: historyLost || (before?.historyLost ?? false),
        outputSchema: before?.outputSchema ?? outputSchemaOf(turn.message),
      };
      const hadOtherModel = context.hadOtherModel ?? (choices.model ?? choices.effort) !== undefined;
      await turn.save({ task, context: { ...context, hadOtherModel: hadOtherModel || undefined } });

      const params = {
        ...this.turnParams(profile, hadOtherModel),
        threadId: thread.id,
        input,
        clientUserMessageId: task.clientId,
        outputSchema: task.outputSchema,
      };
      const begin = async (): Promise<CodexTurn> => {
        const started = await server.connection.request('turn/start', params).catch((error: unknown) => {
          throw error instanceof Refusal ? codexErrors.didNotStart(error) : error;
        });
        return started.turn;
      };
      thread.expectTurn(task.began);
      const ended = yield* followTurn(this.plan(server, thread, begin, false));
      // The items of sub-agents are not followed.
      if (thread.children.size > 0) yield* this.untoldImages(server, await findTurn(server.connection, task));
      assertCompleted(ended);
    } finally {
      server.threads.rest(thread);
    }
  }

  /** Codex keeps a turn's model and effort for the next, so a thread that has once had others is told them every time. */
  private turnParams(profile: Profile, hadOtherModel: boolean): object {
    const { settings } = this.codex;
    const { workspace, model = profile.model, effort } = this.choices;
    const chosen = {
      model,
      reasoning_effort: effort ?? (model === profile.model ? profile.effort : null),
      developer_instructions: null,
    };
    return {
      cwd: workspace,
      // Unlike `effort`, this can also set the effort back to none.
      collaborationMode: hadOtherModel ? { mode: 'default', settings: chosen } : undefined,
      // Codex repeats these in every MCP call of the turn and of its sub-agents.
      responsesapiClientMetadata:
        settings.approvalPolicy === 'never' ? this.turn.baggage : this.requests.asker.baggage,
    };
  }

  private async *rejoin(server: AppServer, saved: SavedTask): Events<CodexTurn | undefined> {
    const { turn, requests } = this;
    if (!AppServer.withTag(saved.process)) this.mayStillRun = !(await processes.endTagged(saved.process));

    let found = await findTurn(server.connection, saved);
    // While its Codex lives, even a turn that has ended may have sub-agents and commands at work.
    if (found && (found.status === 'inProgress' || saved.process === server.process.tag)) {
      found = yield* this.followAgain(server, saved, found);
    } else if (found?.status === 'completed') {
      for (const remark of openRemarksIn(found.items)) requests.remark(remark);
    }

    if (found)
      await turn.save({ context: { ...turn.saved.context, threadId: saved.threadId, hasHistory: true } });
    const turns = [...(await turnsOf(server, saved.earlier)), ...(found ? [found] : [])];
    this.transcript.replay(turns, this.choices.workspace);
    yield* this.untoldUsage(turns);
    yield* this.untoldImages(server, found);
    if (found?.status === 'completed' && (await wasSubAgentCutOff(server.connection, found)))
      return { ...found, status: 'interrupted' };
    return found;
  }

  /** Adds the images of a turn and its sub-agents that the task does not have, from Codex's record. */
  private async *untoldImages({ connection }: AppServer, found: CodexTurn | undefined): Events {
    if (!found) return;
    const ofSubAgents = await itemsOfSubAgents(connection, found).catch((err: unknown) => {
      this.turn.log.warn({ err }, "the sub-agents' images cannot be read");
      return [];
    });
    yield* this.transcript.imagesIn([...found.items, ...ofSubAgents]);
    await saveImageIds(this.turn, this.transcript);
  }

  /** Adds the responses that no router has been told of. Sub-agents have files of their own, so theirs stay as told. */
  private async *untoldUsage(turns: CodexTurn[]): Events {
    const { task } = this.turn.saved;
    const responses = (task && (await recordedResponses(this.codex, task.threadId))) ?? [];
    const usage = usageOfAll(
      responses.filter(({ turn_id: turnId }) => turns.some(({ id }) => id === turnId)),
    );
    if (!task || usage.totalTokens <= (task.usage?.totalTokens ?? 0)) return;
    yield { usage };
    await this.turn.save({ task: { ...task, usage } });
  }

  private async *followAgain(server: AppServer, saved: SavedTask, running: CodexTurn): Events<CodexTurn> {
    const thread = await server.threads.rejoin(
      saved,
      running,
      (await this.codex.setUp(server, this.turn)).setup,
    );
    const findAgain = async (): Promise<CodexTurn> => {
      const found = await findTurn(server.connection, saved);
      if (!found) throw codexErrors.noEvidence(undefined);
      if (found.status !== 'inProgress') thread.ended();
      return found;
    };
    try {
      yield { status: {} };
      const ended = yield* followTurn(this.plan(server, thread, findAgain, true));
      if (running.status === 'inProgress') assertCompleted(ended);
      return await findAgain();
    } finally {
      server.threads.rest(thread);
    }
  }

  private plan(
    { connection }: AppServer,
    thread: Thread,
    begin: TurnPlan['begin'],
    rejoined: boolean,
  ): TurnPlan {
    const { turn, transcript, requests, steering, codex, choices } = this;
    const inputFor = (parts: Part[]): Promise<object[]> => this.inputFor(parts);
    return {
      turn,
      thread,
      connection,
      transcript,
      requests,
      steering,
      settings: codex.settings,
      workspace: choices.workspace,
      begin,
      rejoined,
      inputFor,
    };
  }

  private async inputFor(parts: Part[]): Promise<object[]> {
    const { text, images } = await inputOf(parts, this.codex.host, this.turn);
    return [{ type: 'text', text }, ...images.map((path) => ({ type: 'localImage', path }))];
  }
}

async function turnsOf({ connection }: AppServer, saved: SavedTurn[]): Promise<CodexTurn[]> {
  return (await Promise.all(saved.map((one) => findTurn(connection, one)))).flatMap((found) => found ?? []);
}

function assertCompleted({ status, error, completedAt }: CodexTurn): void {
  // Codex cuts the fraction of a second off.
  const failedAt = new Date(Math.min(Date.now(), ((completedAt ?? Infinity) + 1) * 1000));
  if (status === 'failed') throw turnFailure(error, failedAt);
  if (status !== 'completed') throw codexErrors.interrupted();
}
