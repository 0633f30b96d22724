import type { LogEntry } from '../../log/records.js';
import { appendParts, textOf } from '../../model/parts.js';
import { isSettled } from '../../model/states.js';
import type { Artifact, Part } from '../../model/wire.js';

/** Of one message or artifact. */
export const TEXT_CHARACTERS = 100_000;
const TASK_CHARACTERS = 1_000_000;

/** What is searched of a task's log. It keeps no more than that, however large the log. */
export class TaskText {
  private readonly messages: string[] = [];
  /** Each one's text so far, and the media type of its last part. */
  private readonly artifacts = new Map<string, { text: string; mediaType?: string }>();
  /** The artifacts when the task last asked or ended, so that it does not matter when a working task is indexed. */
  private answers: string[] = [];
  private room = TASK_CHARACTERS;

  add(entry: LogEntry): void {
    if (entry.kind === 'message' || entry.kind === 'steer') {
      if (!entry.isPrivate) this.messages.push(this.take(textOf(entry.message.parts)));
    } else if (entry.kind === 'artifact') {
      this.addChunk(entry.artifact, entry.append);
    } else if (entry.kind === 'status' && isSettled(entry.status.state)) {
      this.messages.push(this.take(textOf(entry.status.message?.parts)));
      this.answers = [...this.artifacts.values()].map(({ text }) => text);
    }
  }

  texts(): string[] {
    return [...this.messages, ...this.answers];
  }

  private addChunk({ artifactId, parts: chunk }: Artifact, append: boolean | undefined): void {
    const before = this.artifacts.get(artifactId);
    if (!append) this.room += before?.text.length ?? 0;
    const { text, mediaType } = append && before ? before : { text: '', mediaType: undefined };
    // A chunk that goes on from the last part may do so in the middle of a word.
    const parts: Part[] = [{ text: '', mediaType }];
    appendParts(parts, chunk);
    const added = this.take(parts.map((part) => part.text ?? '').join('\n'), TEXT_CHARACTERS - text.length);
    this.artifacts.set(artifactId, { text: text + added, mediaType: parts.at(-1)?.mediaType });
  }

  /** As much of the text as there is room for. A slice is copied, since it would keep the whole in memory. */
  private take(text: string, most = TEXT_CHARACTERS): string {
    const length = Math.min(text.length, most, this.room);
    this.room -= length;
    return length < text.length ? structuredClone(text.slice(0, length)) : text;
  }
}
