import type { BackendEvent } from '../../../core/index.js';
import type { AgentMessage } from '../client/protocol.js';

const BETWEEN_MESSAGES = '\n\n';

function mayBeAnswer({ phase, delivery }: AgentMessage): boolean {
  return phase !== 'commentary' && delivery !== 'async';
}

/**
 * Puts a turn's answer together from its messages. Deltas are shown at once, but only completed messages
 * count: a stream that is cut leaves a message unfinished, and its retry may say a finished one again.
 */
export class Answer {
  private finals: string[] = [];
  /** For a model that marks no phases, the last message is the answer. */
  private unmarked = '';
  private draft: { id: string; before: string | undefined } | undefined;
  private shown = '';
  private isThere = false;

  constructor(private readonly artifactId: string) {}

  get text(): string {
    return this.finals.length > 0 ? this.finals.join(BETWEEN_MESSAGES) : this.unmarked;
  }

  /** The last message alone. */
  get last(): string {
    return this.finals.at(-1) ?? this.unmarked;
  }

  clear(): void {
    this.finals = [];
    this.unmarked = '';
  }

  started(message: AgentMessage): void {
    const streams = mayBeAnswer(message) && (message.phase !== null || this.finals.length === 0);
    const before = this.finals.map((text) => text + BETWEEN_MESSAGES).join('');
    this.draft = streams ? { id: message.id, before } : undefined;
  }

  delta(itemId: string, text: string): BackendEvent[] {
    if (this.draft?.id !== itemId) return [];
    const { before } = this.draft;
    this.draft.before = undefined;
    if (before !== undefined) return [this.show(before + text, false)];
    this.shown += text;
    return [this.chunk(text, true, false)];
  }

  completed(message: AgentMessage): void {
    if (!mayBeAnswer(message) || message.text === '') return;
    if (message.phase === null) this.unmarked = message.text;
    else if (!this.finals.includes(message.text)) this.finals.push(message.text);
  }

  /** The answer is the task's first artifact, so it has to be there before any other. */
  takeFirstPlace(): BackendEvent[] {
    return this.isThere ? [] : [this.show(this.text, false)];
  }

  finish(): BackendEvent {
    return this.show(this.text, true);
  }

  private show(text: string, lastChunk: boolean): BackendEvent {
    const append = this.shown !== '' && text.startsWith(this.shown);
    const chunk = this.chunk(append ? text.slice(this.shown.length) : text, append, lastChunk);
    this.shown = text;
    this.isThere = true;
    return chunk;
  }

  private chunk(text: string, append: boolean, lastChunk: boolean): BackendEvent {
    const artifact = {
      artifactId: this.artifactId,
      ...(!append && { name: 'Codex response' }),
      parts: [{ text }],
    };
    return { artifact, append, lastChunk };
  }
}
