import { randomUUID } from 'node:crypto';
import { type BackendEvent, errors, hasCode, type Part, RouterError } from '../../core/index.js';
import type { AppServer } from './app-server.js';
import { Interview, marked } from './asking/interview.js';
import { codexErrors, notStarted, Refusal, turnFailure } from './errors.js';
import { findTurn } from './evidence.js';
import { followTurn, type TurnPlan } from './follow-turn.js';
import { inputOf } from './input.js';
import type { Installation } from './installation.js';
import { endLeftovers, processClock } from './leftovers.js';
import { openThread } from './open-thread.js';
import { outputSchemaOf } from './output-schema.js';
import type { Profile } from './profile.js';
import type { CodexTurn } from './protocol.js';
import type { RouterTurn, SavedTask } from './saved.js';
import type { Thread } from './thread.js';
import { HISTORY_LOST, Transcript } from './transcript.js';
import { choicesOf, type TurnChoices } from './turn-choices.js';

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** One task's work with Codex. That is one Codex turn, and one more for each reply that comes after its turn has gone. */
export class Job {
  private readonly transcript: Transcript;
  private readonly interview: Interview;
  private readonly choices: TurnChoices;

  constructor(
    private readonly codex: Installation,
    private readonly turn: RouterTurn,
  ) {
    this.transcript = new Transcript(turn.taskId);
    this.interview = new Interview(turn, { ...codex.settings, routerId: codex.host.routerId });
    this.choices = choicesOf(turn, codex.settings.workspace);
  }

  async *run(): Events {
    const { turn, interview } = this;
    if (turn.question) {
      await interview.resume();
      const saved = turn.saved.task;
      if (saved?.process === this.codex.warm.current?.process.tag)
        yield* this.outlasting((server) => this.rejoin(server, true));
    } else {
      yield* this.outlasting((server) => this.start(server, turn.message.parts));
    }
    yield* this.finish();
  }

  /** Goes on following a turn that still runs, or else reads from Codex's own record how it ended. */
  async *recover(): Events {
    if (!this.turn.saved.task) throw codexErrors.neverSent();
    try {
      yield* this.outlasting((server) => this.rejoin(server, false));
    } catch (error) {
      throw error instanceof RouterError && error.outcome !== 'not-started'
        ? error
        : codexErrors.noEvidence(error);
    }
    yield* this.finish();
  }

  private async *finish(): Events {
    for (let parts; (parts = await this.interview.nextInput()).length > 0;) {
      const input = parts;
      yield* this.outlasting((server) => this.start(server, input));
    }
    if (this.interview.cutShort) this.turn.signal.throwIfAborted();
    const { historyLost = false, outputSchema } = this.turn.saved.task ?? {};
    yield* this.transcript.ending({ historyLost, outputSchema, diff: this.choices.diff });
  }

  /** Has `work` use the app-server. A question that is open when Codex dies stays open, and the task with it. */
  private async *outlasting(work: (server: AppServer) => Events): Events {
    const { caller, agent, contextId } = this.turn;
    const unlock = await this.codex.locks.take(JSON.stringify([caller, agent, contextId]));
    const lease = await this.codex.warm.lease().catch((error: unknown) => (unlock(), notStarted(error)));
    try {
      yield* work(lease.server);
    } catch (error) {
      lease.server.lacksCredentials ||= hasCode(error, 'PROVIDER_UNAUTHORIZED');
      if (!hasCode(error, 'CODEX_EXITED') || !this.interview.waiting) throw error;
    } finally {
      lease.release();
      unlock();
    }
  }

  private async *start(server: AppServer, parts: Part[]): Events {
    const { turn, codex, choices } = this;
    const { profile, setup } = await codex.setUp(server).catch(notStarted);
    if (!codex.loggedIn) throw codexErrors.notLoggedIn();
    const input = await this.inputFor(parts).catch(notStarted);
    const { thread, context, historyLost } = await openThread(server, turn.saved.context, setup).catch(
      notStarted,
    );
    try {
      await thread.idle().catch(notStarted);
      yield {
        status: { message: historyLost ? HISTORY_LOST : undefined },
        metadata: { codexThreadId: thread.id, ...(historyLost && { historyLost }) },
      };
      const task: SavedTask = {
        threadId: thread.id,
        clientId: randomUUID(),
        process: server.process.tag,
        began: processClock(),
        historyLost: historyLost || (turn.saved.task?.historyLost ?? false),
        outputSchema: turn.saved.task?.outputSchema ?? outputSchemaOf(turn.message),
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
      assertCompleted(yield* followTurn(this.plan(server, thread, begin, false)));
    } finally {
      server.threads.rest(thread);
    }
  }

  /** Codex keeps a turn's model and effort for the next, so a thread that has once had others is told them every time. */
  private turnParams(profile: Profile, hadOtherModel: boolean): object {
    const { settings, host } = this.codex;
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
        settings.approvalPolicy === 'never' ? this.turn.baggage : marked(this.turn.baggage, host.routerId),
    };
  }

  /** With `mayBeGone`, a turn that did not complete is no failure: the reply that the job was resumed with starts another. */
  private async *rejoin(server: AppServer, mayBeGone: boolean): Events {
    const { turn, codex } = this;
    const saved = turn.saved.task;
    if (!saved) throw codexErrors.neverSent();
    if (saved.process !== server.process.tag) await endLeftovers((tag) => tag === saved.process);

    let found = await findTurn(server.connection, saved);
    if (found?.status === 'inProgress') {
      const thread = await server.threads.rejoin(saved, found, (await codex.setUp(server)).setup);
      const refound = async (): Promise<CodexTurn> => {
        const current = await findTurn(server.connection, saved);
        if (!current) throw codexErrors.noEvidence(undefined);
        if (current.status !== 'inProgress') thread.ended();
        return current;
      };
      try {
        yield { status: {} };
        const ended = yield* followTurn(this.plan(server, thread, refound, true));
        assertCompleted(ended);
        found = await refound();
      } finally {
        server.threads.rest(thread);
      }
    }
    if (mayBeGone && found?.status !== 'completed') return;
    // Codex does not sync its record to disk, so a turn that is missing from it may still have run.
    if (!found) throw errors.outcomeUnknown(codexErrors.noRecord());
    await turn.save({ context: { ...turn.saved.context, threadId: saved.threadId, hasHistory: true } });
    assertCompleted(found);
    this.transcript.replay(found.id, found.items, this.choices.workspace);
  }

  private plan(
    { connection }: AppServer,
    thread: Thread,
    begin: TurnPlan['begin'],
    rejoined: boolean,
  ): TurnPlan {
    const { turn, transcript, interview, codex, choices } = this;
    const inputFor = (parts: Part[]): Promise<object[]> => this.inputFor(parts);
    return {
      turn,
      thread,
      connection,
      transcript,
      interview,
      settings: codex.settings,
      workspace: choices.workspace,
      begin,
      rejoined,
      inputFor,
    };
  }

  private async inputFor(parts: Part[]): Promise<object[]> {
    const { text, images } = await inputOf(parts, this.codex.host, this.turn.taskId);
    return [{ type: 'text', text }, ...images.map((path) => ({ type: 'localImage', path }))];
  }
}

function assertCompleted({ status, error }: CodexTurn): void {
  if (status === 'failed') throw turnFailure(error);
  if (status !== 'completed') throw codexErrors.interrupted();
}
