import { appendParts, isAsking, isSettled, stateName, textOf } from '../../core/control/index.js';
import type { Artifact, Message, Part, TaskEvent, Task } from '../../core/index.js';
import { describeActivity, isNews } from './activity.js';
import { EXIT, exitStatusOf } from './exit-status.js';
import { inert, note } from './terminal.js';

/** The artifacts that the router adds to a coding task. */
const ABOUT_CHANGES = ['diff', 'left-out'];

export function describePart({ text, url, raw, data, filename = 'a file', mediaType }: Part): string {
  if (raw !== undefined)
    return `[${filename}, ${Buffer.byteLength(raw, 'base64')} bytes${mediaType ? `, ${mediaType}` : ''}]`;
  return text ?? url ?? JSON.stringify(data);
}

export const describeParts = (parts: Part[] = []): string => parts.map(describePart).join('\n');

/** Puts a task together from a stream's events. */
export class TaskView {
  task: Task | undefined;
  /** A direct reply, which makes no task. */
  reply: Message | undefined;

  get artifacts(): Artifact[] {
    return this.task?.artifacts ?? [];
  }

  /** The artifact that holds the answer. With `answerInStatus`, all are drafts from before a question. */
  get answerArtifact(): Artifact | undefined {
    if (this.task?.metadata.answerInStatus) return undefined;
    return this.artifacts.find(({ artifactId }) => !ABOUT_CHANGES.includes(artifactId));
  }

  /** For an agent that gives no artifact, its last words. */
  get answer(): string {
    return describeParts(this.reply?.parts ?? this.answerArtifact?.parts ?? this.task?.status.message?.parts);
  }

  get exitStatus(): number {
    return this.task ? exitStatusOf(this.task.status.state) : this.reply ? EXIT.ok : EXIT.noResult;
  }

  add(event: TaskEvent): void {
    if ('message' in event) {
      this.reply = event.message;
    } else if ('task' in event) {
      this.task = structuredClone(event.task);
    } else if ('statusUpdate' in event && this.task) {
      this.task.status = event.statusUpdate.status;
      this.task.metadata = { ...this.task.metadata, ...event.statusUpdate.metadata };
    } else if ('artifactUpdate' in event && this.task) {
      const { artifact, append } = event.artifactUpdate;
      const artifacts = (this.task.artifacts ??= []);
      const known = artifacts.find(({ artifactId }) => artifactId === artifact.artifactId);
      if (known && append) appendParts(known.parts, artifact.parts);
      else
        artifacts.splice(known ? artifacts.indexOf(known) : artifacts.length, 1, structuredClone(artifact));
    }
  }
}

/**
 * Shows a task as it runs. Streamed text can be taken back, so a pipe on stdout gets only the final answer,
 * and the live text goes to stderr along with the progress.
 */
export class LivePrinter {
  private readonly live = process.stdout.isTTY ? process.stdout : process.stderr;
  private hasDraft = false;
  private midLine = false;

  constructor(private readonly view: TaskView) {}

  /** Takes an event that the view has taken already. */
  show(event: TaskEvent): void {
    if ('activityUpdate' in event) {
      const { activity } = event.activityUpdate;
      const line = isNews(activity) && describeActivity(activity);
      if (line) this.note(`· ${line}`);
      return;
    }
    const first = this.view.answerArtifact;
    if ('task' in event && first && !isSettled(event.task.status.state)) this.write(textOf(first.parts));
    if ('artifactUpdate' in event && event.artifactUpdate.artifact.artifactId === first?.artifactId) {
      if (!event.artifactUpdate.append && this.hasDraft) this.note('(The agent starts its answer again.)');
      this.write(describeParts(event.artifactUpdate.artifact.parts));
    }
    const status =
      'statusUpdate' in event ? event.statusUpdate.status : 'task' in event ? event.task.status : undefined;
    if (status?.message && (status.state !== 'TASK_STATE_COMPLETED' || first)) {
      const text = isAsking(status.state)
        ? textOf(status.message.parts)
        : describeParts(status.message.parts);
      this.note(isSettled(status.state) ? text : `· ${text}`);
    }
  }

  finish(): void {
    const { task, answer, exitStatus, artifacts, answerArtifact } = this.view;
    this.endLine();
    if (exitStatus === EXIT.ok && (!process.stdout.isTTY || !this.hasDraft || !answerArtifact)) {
      const text = process.stdout.isTTY ? inert(answer) : answer;
      process.stdout.write(text.endsWith('\n') ? text : `${text}\n`);
    }
    if (!task) return;
    const others = artifacts
      .filter((artifact) => artifact !== answerArtifact && artifact.artifactId !== 'diff')
      .map(({ name, artifactId }) => name ?? artifactId);
    if (others.length > 0) note(`Further artifacts (see --json): ${others.join(', ')}`);
    if (artifacts.some(({ artifactId }) => artifactId === 'diff'))
      note(`It has changed files. Its router shows the patch: a2a-router tasks diff ${task.id}`);
    note(`[${stateName(task.status.state)}] task ${task.id}, context ${task.contextId}`);
  }

  private write(text: string): void {
    if (text === '') return;
    this.live.write(inert(text));
    this.hasDraft = true;
    this.midLine = !text.endsWith('\n');
  }

  private note(text: string): void {
    this.endLine();
    note(text);
  }

  private endLine(): void {
    if (this.midLine) this.live.write('\n');
    this.midLine = false;
  }
}

/** Reads a stream into a view, showing it unless `quiet`. */
export async function follow(
  events: AsyncIterable<TaskEvent> | TaskEvent[],
  view: TaskView,
  quiet = false,
): Promise<void> {
  const printer = quiet ? undefined : new LivePrinter(view);
  try {
    for await (const event of events) {
      view.add(event);
      printer?.show(event);
    }
  } finally {
    printer?.finish();
  }
}
