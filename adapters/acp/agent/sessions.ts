import type { NewSessionRequest } from '@agentclientprotocol/sdk';
import type { Host } from '../../../core/index.js';
import { acpErrors, Refusal } from '../errors.js';
import type { Settings } from '../options.js';
import type { SavedContext } from '../saved.js';
import { type Category, type Choice, choicesIn, hasNoModel } from './choices.js';
import type { Connection } from './connection.js';

export interface Session extends Record<Category, Choice> {
  id: string;
  idleTimer?: NodeJS.Timeout;
}

/** The sessions that are open in one agent process. */
export class Sessions {
  private readonly open = new Map<string, Session>();
  /** The newest close or resume of each session that has one under way. */
  private readonly changing = new Map<string, Promise<unknown>>();

  constructor(
    private readonly connection: Connection,
    private readonly settings: Settings,
    private readonly log: Host['log'],
  ) {}

  get canResume(): boolean {
    const { sessionCapabilities, loadSession } = this.connection.capabilities;
    return Boolean(sessionCapabilities?.resume ?? loadSession);
  }

  /** The agent has closed each of its sessions, and so has nothing left to save. */
  get allClosed(): boolean {
    return this.open.size === 0 && this.changing.size === 0;
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.open.keys()].map((sessionId) => this.close(sessionId)));
  }

  /** The context's session, or else a new one, ready for a prompt. Give it back with `rest`. */
  async take(
    saved: SavedContext | undefined,
    workspace: string,
    model: string | undefined,
  ): Promise<Session> {
    // A session keeps the folder that it was made for, and an agent may ignore another.
    const found =
      saved?.workspace === workspace
        ? await this.inOrder(saved.sessionId, () => this.resume(saved))
        : undefined;
    if (saved && !found) void this.close(saved.sessionId);
    const session = found ?? (await this.create(workspace));
    const { mode } = this.settings;
    try {
      if (model !== undefined && model !== session.model.current) await this.choose(session, 'model', model);
      const { inGivenMode } = this.connection;
      if (mode !== undefined && !inGivenMode.has(session.id)) {
        await this.choose(session, 'mode', mode);
        inGivenMode.add(session.id);
      }
      return session;
    } catch (error) {
      this.rest(session);
      throw error;
    }
  }

  async create(cwd: string): Promise<Session> {
    const response = await this.connection.request('session/new', this.opening(cwd));
    if (hasNoModel(response)) throw this.connection.loggedOut('not-started');
    const session = { id: response.sessionId, ...choicesIn(response) };
    this.open.set(session.id, session);
    return session;
  }

  /** Gives a new session a title, if the agent would otherwise set its model to finding one. */
  async name({ id: sessionId }: Session, title: string): Promise<void> {
    const { connection } = this;
    if (!this.settings.preset?.needsTitle || !connection.capabilities.sessionCapabilities?.title) return;
    await connection
      .request('session/set_title', { sessionId, title })
      .catch((err: unknown) => this.log.warn({ err, sessionId }, 'the agent did not name a session'));
  }

  /** Only a session shows the agent's modes and models, and whether it wants a login. This one gets no prompt. */
  async probe(): Promise<Session> {
    const session = await this.create(this.settings.workspace);
    await this.close(session.id);
    // An agent may not have stored a session that is empty, and then refuses to delete it.
    if (this.connection.capabilities.sessionCapabilities?.delete)
      await this.connection.request('session/delete', { sessionId: session.id }).catch(() => undefined);
    this.open.delete(session.id);
    return session;
  }

  /** An open session holds memory, and with some agents a process. */
  rest(session: Session): void {
    clearTimeout(session.idleTimer);
    if (this.canResume)
      session.idleTimer = setTimeout(
        () => void this.close(session.id),
        this.settings.idleSeconds * 1000,
      ).unref();
  }

  close(sessionId: string): Promise<void> {
    const { connection } = this;
    return this.inOrder(sessionId, async () => {
      if (!connection.isOpen || !connection.capabilities.sessionCapabilities?.close) return;
      if (connection.isPrompting(sessionId) || !this.open.delete(sessionId)) return;
      connection.inGivenMode.delete(sessionId);
      await connection
        .request('session/close', { sessionId })
        .catch((err: unknown) => this.log.warn({ err, sessionId }, 'the agent did not close a session'));
    });
  }

  private async choose(session: Session, category: Category, value: string): Promise<void> {
    const { connection } = this;
    const sessionId = session.id;
    const { offered, configId } = session[category];
    if (!offered.includes(value))
      throw category === 'mode' ? acpErrors.unknownMode(value, offered) : acpErrors.unknownModel(value);
    if (configId !== undefined)
      await connection.request('session/set_config_option', { sessionId, configId, value });
    else if (category === 'mode') await connection.request('session/set_mode', { sessionId, modeId: value });
    else await connection.request('session/set_model', { sessionId, modelId: value });
    session[category].current = value;
  }

  private opening(cwd: string): NewSessionRequest {
    const { preset, sandbox } = this.settings;
    return { cwd, mcpServers: [], _meta: preset?.sessionMeta?.(sandbox) };
  }

  private async resume({ sessionId, workspace }: SavedContext): Promise<Session | undefined> {
    const { connection } = this;
    if (connection.isPrompting(sessionId)) throw acpErrors.sessionBusy();
    const held = this.open.get(sessionId);
    clearTimeout(held?.idleTimer);
    if (held || !this.canResume) return held;

    const method = connection.capabilities.sessionCapabilities?.resume ? 'session/resume' : 'session/load';
    try {
      const response = await connection.request(method, { sessionId, ...this.opening(workspace) });
      const session = { id: sessionId, ...choicesIn({ ...response }) };
      this.open.set(sessionId, session);
      return session;
    } catch (err) {
      if (!(err instanceof Refusal)) throw err;
      this.log.warn({ err, sessionId }, 'the agent could not resume a session');
      return undefined;
    }
  }

  private inOrder<T>(sessionId: string, change: () => Promise<T>): Promise<T> {
    const before = this.changing.get(sessionId) ?? Promise.resolve();
    const done = before.then(change, change).finally(() => {
      if (this.changing.get(sessionId) === done) this.changing.delete(sessionId);
    });
    this.changing.set(sessionId, done);
    return done;
  }
}
