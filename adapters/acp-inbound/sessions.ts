import { randomUUID } from 'node:crypto';
import type { ListSessionsResponse, NewSessionResponse, SessionInfo } from '@agentclientprotocol/sdk';
import type { ContextView, Router } from '../../core/index.js';
import { ContextTasks, cwdOf } from './context-tasks.js';
import { type Editor, SessionView } from './editor.js';
import { editorErrors } from './errors.js';
import type { Greeting, Memory } from './relay-protocol.js';
import { Session } from './session.js';

const MAX_LISTED = 200;

/** One editor's sessions with one agent. A session's id is that of its context. */
export class Sessions {
  private readonly open = new Map<string, Session>();
  private readonly agent: string;

  constructor(
    private readonly router: Router,
    { agent, sessions }: Greeting,
    private readonly editor: Editor,
  ) {
    this.agent = agent;
    for (const [id, memory] of Object.entries(sessions)) this.add(id, memory);
  }

  /** Nothing is stored before the first prompt, since editors make sessions that nobody uses. */
  async create(cwd: string): Promise<NewSessionResponse> {
    const sessionId = `${this.unusedPrefix}${randomUUID()}`;
    await this.add(sessionId).resume(cwd);
    return { sessionId };
  }

  /** A session that the editor has made, loaded or resumed. */
  get(id: string): Session {
    const session = this.open.get(id);
    if (!session) throw editorErrors.sessionNotFound(this.agent);
    return session;
  }

  /** Any context that the owner has with the agent, or a session that has had no prompt. */
  async find(id: string): Promise<Session> {
    if (!id.startsWith(this.unusedPrefix) && !(await this.tasksOf(id).context()))
      throw editorErrors.sessionNotFound(this.agent);
    return this.open.get(id) ?? this.add(id);
  }

  cancel(id: string): void {
    this.open.get(id)?.cancel();
  }

  async list(cwd: string | undefined): Promise<ListSessionsResponse> {
    const contexts = await this.router.contexts.list({ limit: MAX_LISTED }, { agent: this.agent });
    const sessions: SessionInfo[] = [];
    for (const context of contexts) {
      const info = context.closedAt === undefined ? await this.infoOf(context, cwd) : undefined;
      if (info && (cwd === undefined || info.cwd === cwd)) sessions.push(info);
    }
    return { sessions };
  }

  private get unusedPrefix(): string {
    return `acp-${this.agent}.`;
  }

  private tasksOf(contextId: string): ContextTasks {
    return new ContextTasks(this.router, this.agent, contextId, this.editor.gone);
  }

  private add(id: string, memory: Memory = {}): Session {
    const session = new Session(this.tasksOf(id), new SessionView(this.editor, id), memory);
    this.open.set(id, session);
    return session;
  }

  /** A context that no editor has used belongs to the agent's workspace, or without one to any folder. */
  private async infoOf(context: ContextView, asked = '/'): Promise<SessionInfo | undefined> {
    const { router, agent } = this;
    const { contextId: sessionId, lastTaskId: id, updatedAt } = context;
    const task = await this.tasksOf(sessionId).brief(id);
    if (!task) return undefined;
    const cwd = cwdOf(task) ?? router.describe(agent).workspace ?? asked;
    return { sessionId, cwd, title: await router.titleOf({ id }, { agent }), updatedAt };
  }
}
