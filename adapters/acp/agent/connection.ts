import { ReadableStream, WritableStream } from 'node:stream/web';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as Acp from '@agentclientprotocol/sdk';
import { hasCode, isRecord, version } from '../../../core/index.js';
import type { AgentProcess } from '../../kits/agent/index.js';
import { acpErrors, notStarted, Refusal } from '../errors.js';
import { firstResetIn, limitIn } from '../limits.js';
import type { Settings } from '../options.js';
import { satisfiedMethod } from './authentication.js';
import { Output } from './program.js';

const AUTH_REQUIRED = -32000;
const MAY_CHANGE_MODE = ['tool_call', 'current_mode_update', 'config_option_update'];
/** The time to read an agent's last output, if something that it started keeps its stdout open. */
const DRAIN_MS = 2000;

export const NOT_ANSWERED: Acp.RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

/** Hears what the agent says during one prompt. */
export interface Listener {
  update(update: Acp.SessionUpdate): void;
  permission(
    request: Acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<Acp.RequestPermissionResponse>;
}

type Method = Acp.AgentRequestMethod;
type Params<M extends Method> = Acp.AgentRequestParamsByMethod[M];
type Response<M extends Method> = Acp.AgentRequestResponsesByMethod[M];

/** The protocol, spoken with one agent process. */
export class Connection {
  /** The agent should be started anew once nobody uses it. */
  stale = false;
  hello: Partial<Acp.InitializeResponse> = {};
  readonly output: Output;
  /** The sessions that have been given their mode, and have since neither used a tool nor told of a change. */
  readonly inGivenMode = new Set<string>();
  private readonly line: Acp.ClientConnection;
  /** By session, from a prompt until its response. History that `session/load` replays finds no listener. */
  private readonly listeners = new Map<string, Listener>();
  /** The prompts that the agent has shown no sign of working on, and that have not been canceled. */
  private readonly untouched = new Map<string, Acp.ContentBlock[]>();
  /** What the agent last said of its account's quotas. */
  private quota: unknown;

  constructor(
    private readonly sdk: typeof Acp,
    readonly process: AgentProcess,
    private readonly settings: Settings,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    const input = new WritableStream<Uint8Array>({ write: (bytes) => void process.stdin.write(bytes) });
    this.output = new Output(process);
    this.line = sdk
      .client({ name: 'a2a-router' })
      .onNotification('session/update', ({ params: { sessionId, update } }) => {
        if (MAY_CHANGE_MODE.includes(update.sessionUpdate)) this.inGivenMode.delete(sessionId);
        // An agent lists its commands some time after a session has opened.
        if (update.sessionUpdate !== 'available_commands_update') this.listenerOf(sessionId)?.update(update);
      })
      .onNotification(
        'quota/status_update',
        (params: unknown) => params,
        ({ params }) => void (this.quota = params),
      )
      .onRequest(
        'session/request_permission',
        ({ params, signal }) => this.listenerOf(params.sessionId)?.permission(params, signal) ?? NOT_ANSWERED,
      )
      .connect(sdk.ndJsonStream(input, ReadableStream.from(this.output.chunks())));
    void this.line.closed.then(() => process.stop());
    void process.gone.then(() => sleep(DRAIN_MS, undefined, { ref: false })).then(() => this.line.close());
  }

  get capabilities(): Acp.AgentCapabilities {
    return this.hello.agentCapabilities ?? {};
  }

  get isOpen(): boolean {
    return !this.process.ending && !this.line.signal.aborted;
  }

  /** The router offers the agent no files and no terminals: it works with its own tools. */
  async greet(): Promise<void> {
    const { PROTOCOL_VERSION } = this.sdk;
    try {
      this.hello = await this.request('initialize', {
        protocolVersion: PROTOCOL_VERSION,
        clientInfo: { name: 'a2a-router', version },
        // An agent that cannot send notices writes its warnings into the answer.
        clientCapabilities: { session: { notices: {} } },
      });
      if (this.hello.protocolVersion !== PROTOCOL_VERSION)
        throw acpErrors.otherVersion(this.hello.protocolVersion, PROTOCOL_VERSION);
    } catch (error) {
      const how = await this.process.stop();
      const { noise, words } = this.output;
      if (hasCode(error, 'ACP_AGENT_EXITED')) throw acpErrors.leftAtStart(how, words);
      if (!hasCode(error, 'ACP_AGENT_SILENT')) throw notStarted(error);
      throw noise
        ? acpErrors.notAcp(words)
        : acpErrors.silent('initialize', this.settings.startSeconds, words);
    }
  }

  /** A request that starts no work, and has to be answered in time. */
  request<M extends Method>(method: M, params: Params<M>): Promise<Response<M>>;
  request(method: 'session/set_model', params: { sessionId: string; modelId: string }): Promise<unknown>;
  request(method: '_session/steering', params: Acp.PromptRequest): Promise<unknown>;
  async request(method: string, params: unknown): Promise<unknown> {
    const { startSeconds } = this.settings;
    const cancellationSignal = AbortSignal.timeout(Math.ceil(startSeconds * 1000));
    const send = (): Promise<unknown> =>
      this.line.agent.request(method, params, { cancellationSignal, stopWaitingOnCancel: true });
    try {
      return await send().catch((error: unknown) => this.logIn(error).then(send));
    } catch (error) {
      if (!cancellationSignal.aborted) throw await this.explained(error, 'not-started');
      this.stale = true;
      throw acpErrors.silent(method, startSeconds);
    }
  }

  /** It is not `async`, since its frame would hold a large prompt in memory for as long as the task waits for a reply. */
  prompt(sessionId: string, prompt: Acp.ContentBlock[], listener: Listener): Promise<Acp.PromptResponse> {
    this.listeners.set(sessionId, listener);
    this.untouched.set(sessionId, prompt);
    return this.line.agent
      .request('session/prompt', { sessionId, prompt })
      .catch((error: unknown) => this.promptAfterLogin(sessionId, error))
      .catch(async (error: unknown) => Promise.reject(await this.explained(error)))
      .finally(() => {
        this.listeners.delete(sessionId);
        this.untouched.delete(sessionId);
      });
  }

  isPrompting(sessionId: string): boolean {
    return this.listeners.has(sessionId);
  }

  /** Adds a message to the session's running prompt. Resolves with whether the agent has taken it. */
  async steer(sessionId: string, prompt: Acp.ContentBlock[]): Promise<boolean> {
    const offer = this.hello._meta?.steering;
    if (!isRecord(offer) || offer.supported !== true || !this.isPrompting(sessionId)) return false;
    const _meta = { steering: { idleBehavior: 'promptRequired' } };
    const response = await this.request('_session/steering', { sessionId, prompt, _meta });
    const outcome = isRecord(response) ? response.outcome : undefined;
    if (outcome === 'injected' || outcome === 'promptRequired') return outcome === 'injected';
    // An older release begins a turn of its own if the prompt has just ended, and nobody would follow that.
    this.stale = true;
    if (outcome === 'startedNewTurn') this.cancel(sessionId);
    throw new Error('The agent did not say that the message had joined its prompt.');
  }

  /** The prompt's own response tells what came of it. */
  cancel(sessionId: string): void {
    this.untouched.delete(sessionId);
    this.line.agent.notify('session/cancel', { sessionId }).catch(() => undefined);
  }

  /** The error for an agent that has no login. It is started anew, since it may read its credentials only then. */
  loggedOut(outcome?: 'not-started'): Error {
    this.stale = true;
    const ways = this.hello.authMethods?.map(({ name }) => name) ?? [];
    return acpErrors.loginRequired(ways, this.settings.preset, outcome);
  }

  private listenerOf(sessionId: string): Listener | undefined {
    this.untouched.delete(sessionId);
    return this.listeners.get(sessionId);
  }

  /** Some agents ask for a login only at a prompt. It is sent again only if they did nothing else with it. */
  private async promptAfterLogin(sessionId: string, error: unknown): Promise<Acp.PromptResponse> {
    if (this.untouched.has(sessionId)) await this.logIn(error);
    if (!this.untouched.has(sessionId)) throw error;
    return this.line.agent.request('session/prompt', {
      sessionId,
      prompt: this.untouched.get(sessionId) ?? [],
    });
  }

  /**
   * Authenticates after this error, or throws it again. An agent that has not asked for it is left alone, since it may
   * put the key in place of the owner's login.
   */
  private async logIn(error: unknown): Promise<void> {
    const method = satisfiedMethod(
      this.hello.authMethods ?? [],
      this.env,
      this.settings.preset?.authVariables?.(this.env),
    );
    if (!method || !(error instanceof this.sdk.RequestError) || error.code !== AUTH_REQUIRED) throw error;
    const cancellationSignal = AbortSignal.timeout(Math.ceil(this.settings.startSeconds * 1000));
    await this.line.agent
      .request('authenticate', { methodId: method.id }, { cancellationSignal, stopWaitingOnCancel: true })
      .catch(() => Promise.reject(error));
  }

  private async explained(error: unknown, outcome?: 'not-started'): Promise<Error> {
    if (!(error instanceof this.sdk.RequestError)) {
      const how = await this.process.stop();
      const tooLarge = error instanceof this.sdk.MessageTooLargeError;
      return acpErrors.exited(tooLarge ? 'it sent a message that is too large to read' : how);
    }
    const { code, message, data } = error;
    if (code === AUTH_REQUIRED) return this.loggedOut(outcome);
    const said = { code, message, data: isRecord(data) ? data : {}, quotaResetsAt: firstResetIn(this.quota) };
    return new Refusal(error, limitIn(said, this.settings.preset?.limitIn));
  }
}
