import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { appendParts, type Part } from '../../../core/index.js';
import { chunksOf, endsInHalfCharacter, wordsOf } from './content.js';

const REVISED = '(The agent has replaced the text above.)\n\n';

/**
 * One artifact as a message. A backend can replace an artifact, and an editor can only add to a message, so this keeps
 * what the editor has, and gives it only what is new.
 */
export class Answer {
  private shown = '';
  /** The length of the artifact's text now. It is less than that of `shown` while a backend says the same again. */
  private length = 0;
  private lastPart: Part[] = [];
  private halfCharacter = '';
  private version = 0;
  private readonly files = new Set<string>();

  constructor(private readonly id: string) {}

  says(text: string): boolean {
    return this.shown.trim() === text.trim();
  }

  take(parts: Part[], append: boolean): SessionUpdate[] {
    if (!append) [this.length, this.lastPart] = [0, []];
    const updates: SessionUpdate[] = [];
    let text = '';
    for (const [at, part] of parts.entries()) {
      const words = wordsOf(part);
      const begins = this.beginsPart(part, at) && this.length + text.length > 0;
      if (words !== undefined) {
        text += begins ? `\n${words}` : words;
      } else if (!this.files.has(part.raw ?? part.url ?? '')) {
        this.files.add(part.raw ?? part.url ?? '');
        updates.push(...this.write(text), ...this.chunks(part));
        text = '';
      }
    }
    return [...updates, ...this.write(text)];
  }

  /** For a task that has completed: its answer may have ended up shorter than what was shown. */
  finish(): SessionUpdate[] {
    return this.length < this.shown.length ? this.revise(this.shown.slice(0, this.length)) : [];
  }

  /** Follows the router's own rule for joining chunks, so that a snapshot has the same text as its events. */
  private beginsPart(part: Part, at: number): boolean {
    const parts = at === 0 ? this.lastPart : [];
    const before = parts.length;
    appendParts(parts, [part]);
    this.lastPart = parts.slice(-1);
    return parts.length > before;
  }

  private write(text: string): SessionUpdate[] {
    // Slicing a string that was built from many chunks copies all of it.
    const had =
      this.length < this.shown.length ? this.shown.slice(this.length, this.length + text.length) : '';
    if (!text.startsWith(had)) return this.revise(this.shown.slice(0, this.length) + text);
    const gain = text.slice(had.length);
    this.shown += gain;
    this.length += text.length;
    return this.say(gain);
  }

  private revise(text: string): SessionUpdate[] {
    const isNew = !this.says(text);
    [this.shown, this.length] = [text, text.length];
    if (!isNew) return [];
    this.version++;
    this.halfCharacter = '';
    return this.say(REVISED + text);
  }

  private say(gain: string): SessionUpdate[] {
    const text = this.halfCharacter + gain;
    this.halfCharacter = endsInHalfCharacter(text) ? text.slice(-1) : '';
    return this.chunks({ text: text.slice(0, text.length - this.halfCharacter.length) });
  }

  private chunks(part: Part): SessionUpdate[] {
    return chunksOf('agent_message_chunk', `${this.id}/${this.version}`, [part]);
  }
}
