import { randomUUID } from 'node:crypto';
import type { AgentContext, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { type Decision, decisionIn, PERMISSION_OPTIONS } from './mapping/approvals.js';
import { chunksOf } from './mapping/content.js';
import { type Memory, RELAY_WORDS } from './relay-protocol.js';

/** The other end of a connection. */
export interface Editor {
  client: AgentContext;
  takesNotices: boolean;
  gone: AbortSignal;
}

/** What an editor shows of one session. */
export class SessionView {
  /** The agent's message that was last written to, since the user spoke. */
  private messageId: string | null | undefined;

  constructor(
    readonly editor: Editor,
    private readonly sessionId: string,
  ) {}

  userSpoke(): void {
    this.messageId = undefined;
  }

  /** Resolves once the editor has room for more. */
  async show(updates: SessionUpdate[]): Promise<void> {
    const { sessionId } = this;
    const sent = updates.map((update) =>
      this.editor.client.notify('session/update', { sessionId, update: this.setApart(update) }),
    );
    await Promise.all(sent);
  }

  /** The router's own words. */
  tell(text: string): Promise<void> {
    return this.show(
      this.editor.takesNotices
        ? [{ sessionUpdate: 'notice', severity: 'warning', title: text }]
        : chunksOf('agent_message_chunk', randomUUID(), [{ text }]),
    );
  }

  /** `undefined` if the editor has made no choice, or `closed` has withdrawn the request. */
  async ask(toolCall: ToolCallUpdate, closed: AbortSignal): Promise<Decision | undefined> {
    const request = { sessionId: this.sessionId, toolCall, options: PERMISSION_OPTIONS };
    const options = { cancellationSignal: closed, stopWaitingOnCancel: true };
    try {
      return decisionIn(await this.editor.client.request('session/request_permission', request, options));
    } catch {
      return undefined;
    }
  }

  remember(memory: Memory): void {
    // It fails only if the relay has gone.
    this.editor.client
      .notify(RELAY_WORDS.remember, { sessionId: this.sessionId, memory })
      .catch(() => undefined);
  }

  /** A client that does not know `messageId` joins all of a turn's text. */
  private setApart(update: SessionUpdate): SessionUpdate {
    if (update.sessionUpdate === 'user_message_chunk') this.userSpoke();
    if (update.sessionUpdate !== 'agent_message_chunk' || update.content.type !== 'text') return update;
    const goesOn = this.messageId === undefined || this.messageId === update.messageId;
    this.messageId = update.messageId;
    return goesOn ? update : { ...update, content: { type: 'text', text: `\n\n${update.content.text}` } };
  }
}
