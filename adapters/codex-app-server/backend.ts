import { existsSync, statSync } from 'node:fs';
import {
  type Backend,
  type BackendDescription,
  type BackendEvent,
  ConfigError,
  hasCode,
  type Host,
  type Message,
  messageOf,
  RouterError,
  type Saved,
} from '../../core/index.js';
import type { AppServer } from './app-server.js';
import { endLeftoversOfEarlierRuns } from './codex-process.js';
import { codexErrors } from './errors.js';
import { followTurn } from './follow-turn.js';
import { INPUT_MODES, inputOf } from './input.js';
import { openThread } from './open-thread.js';
import { DEFAULTS, type Options, type Settings } from './options.js';
import { endTurn, recoverTurn } from './recover-turn.js';
import { assertSafe, chooseSandbox, type SandboxChoice } from './sandbox.js';
import type { RouterTurn, SavedContext, SavedTask } from './saved.js';
import type { ThreadSetup } from './threads.js';
import { HISTORY_LOST, Transcript } from './transcript.js';
import { TurnLocks } from './turn-locks.js';
import { WarmServer } from './warm-server.js';

const SKILL = {
  id: 'codex-conversation',
  name: 'Codex conversation',
  description: 'Reads, explains and, where its sandbox allows, changes and tests the code of one workspace.',
  tags: ['code', 'codex'],
};

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function settingsOf(options: Options, host: Host): Settings {
  const given = Object.entries<unknown>(options).filter(([, value]) => value !== undefined);
  const settings = {
    ...DEFAULTS,
    ...Object.fromEntries(given),
    workspace: host.resolvePath(options.workspace),
  };
  if (!isFolder(settings.workspace)) {
    const message = `${JSON.stringify(options.workspace)} is not a folder. Give the folder that Codex should work in.`;
    throw new ConfigError([{ path: 'workspace', message }]);
  }
  return /[/\\]/.test(settings.bin) ? { ...settings, bin: host.resolvePath(settings.bin) } : settings;
}

/** Whatever goes wrong before `turn/start`, no work has begun. */
function notStarted(error: unknown): never {
  throw error instanceof RouterError && error.outcome !== 'unknown' ? error : codexErrors.didNotStart(error);
}

/** Runs each context as a thread of one warm `codex app-server`. */
export class CodexBackend implements Backend<SavedTask, SavedContext> {
  readonly name = 'codex-app-server';
  private running: { host: Host; settings: Settings; warm: WarmServer } | undefined;
  private readonly locks = new TurnLocks();
  private sandbox: SandboxChoice | undefined;
  private loggedIn = true;

  constructor(private readonly options: Options) {}

  private get started(): NonNullable<CodexBackend['running']> {
    if (!this.running) throw codexErrors.neverSent();
    return this.running;
  }

  async start(host: Host): Promise<void> {
    const settings = settingsOf(this.options, host);
    const warm = new WarmServer(settings, host);
    this.running = { host, settings, warm };
    this.sandbox = undefined;
    await endLeftoversOfEarlierRuns(host);
    try {
      await warm
        .use(async (server) => {
          await this.threadSetup(server);
          this.loggedIn = await server.isLoggedIn();
        })
        .catch(notStarted);
    } catch (error) {
      if (!(error instanceof RouterError) || error.code !== 'CODEX_DID_NOT_START') throw error;
      // This reaches the operator and no caller, so it can quote Codex.
      throw new RouterError(error.code, `Codex did not start: ${messageOf(error.cause)}`, {
        outcome: 'not-started',
      });
    }
  }

  async stop(): Promise<void> {
    await this.running?.warm.stop();
  }

  describe(): BackendDescription {
    const sandbox = this.sandbox?.mode ?? this.options.sandbox ?? 'read-only';
    return {
      description: 'OpenAI Codex, a coding agent, at work in one workspace.',
      skills: [SKILL],
      inputModes: INPUT_MODES,
      sandbox,
      passesBaggage: true,
      facts: {
        Workspace: this.running?.settings.workspace ?? this.options.workspace,
        Sandbox: this.options.sandbox ?? `${sandbox} (your Codex setting)`,
        ...(!this.loggedIn && { Account: 'none. Run `codex login`; the router need not be restarted.' }),
      },
    };
  }

  validate(message: Message): void {
    inputOf(message);
  }

  async *run(turn: RouterTurn): AsyncGenerator<BackendEvent> {
    const { settings, warm } = this.started;
    const input = inputOf(turn.message);
    if (!isFolder(settings.workspace)) throw codexErrors.workspaceGone();
    const unlock = await this.locks.take(JSON.stringify([turn.caller, turn.agent, turn.contextId]));
    try {
      const { server, release } = await warm.lease().catch(notStarted);
      try {
        yield* this.runOn(server, turn, input);
      } catch (error) {
        server.lacksCredentials ||= hasCode(error, 'PROVIDER_UNAUTHORIZED');
        throw error;
      } finally {
        release();
      }
    } finally {
      unlock();
    }
  }

  recover(turn: RouterTurn): AsyncGenerator<BackendEvent> {
    return recoverTurn(this.started.warm, turn);
  }

  async cancel({ task }: Saved<SavedTask>): Promise<void> {
    if (task) await endTurn(this.started.warm, task);
  }

  closeContext(saved: SavedContext | undefined): void {
    const threads = this.started.warm.current?.threads;
    const thread = saved && threads?.find(saved.threadId);
    if (thread) threads?.release(thread);
  }

  private async *runOn(server: AppServer, turn: RouterTurn, input: object[]): AsyncGenerator<BackendEvent> {
    this.loggedIn = await server.isLoggedIn().catch(notStarted);
    if (!this.loggedIn) throw codexErrors.notLoggedIn();
    const setup = await this.threadSetup(server).catch(notStarted);
    const { thread, hasHistory, historyLost } = await openThread(server, turn.saved.context, setup).catch(
      notStarted,
    );
    const threadId = thread.id;
    try {
      await thread.idle().catch(notStarted);
      yield {
        status: { message: historyLost ? HISTORY_LOST : undefined },
        metadata: { codexThreadId: threadId, ...(historyLost && { historyLost }) },
      };
      const clientId = `${turn.taskId}/${turn.attempt}`;
      await turn.save({
        task: { threadId, clientId, process: server.process.tag, historyLost },
        context: { threadId, hasHistory },
      });
      yield* followTurn({
        turn,
        thread,
        connection: server.connection,
        transcript: new Transcript(turn.taskId, historyLost),
        params: {
          threadId,
          input,
          cwd: this.started.settings.workspace,
          clientUserMessageId: clientId,
          // Codex repeats these in every MCP call of the turn and of its sub-agents.
          responsesapiClientMetadata: turn.baggage,
        },
        providerRetrySeconds: this.started.settings.providerRetrySeconds,
      });
    } finally {
      server.threads.rest(thread);
    }
  }

  /** The sandbox is chosen once, so that what `start` has printed stays true. */
  private async threadSetup({ connection }: AppServer): Promise<ThreadSetup> {
    const { host, settings } = this.started;
    const { workspace, approvalPolicy, sandbox } = settings;
    this.sandbox ??= await chooseSandbox(connection, host, workspace, sandbox);
    return {
      params: { approvalPolicy, ...this.sandbox.params },
      verify: (opened) => assertSafe(host, workspace, opened),
    };
  }
}
