import { appendParts, isAsking, isSettled, isTerminal, stateName, textOf } from '../../core/control/index.js';
import type { Artifact, Message, Part, TaskEvent, Task } from '../../core/index.js';
import type { Connection } from '../lookup/connection.js';
import { describeEnd } from './activity.js';
import { EXIT, exitStatusOf } from './exit-status.js';
import { artifactsOf } from './patch.js';
import { failedCheckOutput, summaryOf } from './summary.js';
import { endLine, inert, note, printLive, table } from './terminal.js';

/** The artifacts that the router adds to a coding task. */
const ABOUT_CHANGES = ['diff', 'left-out', 'check', 'conflicts'];
/** Those that the summary tells of. */
const SUMMED_UP = ['diff', 'check'];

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

  /** The answer of each of the task's turns. With `answerInStatus`, all are drafts from before a question. */
  get answers(): Artifact[] {
    const { task } = this;
    const [first] = this.artifactsBesides(ABOUT_CHANGES);
    return task && first && !task.metadata.answerInStatus ? artifactsOf(task, first.artifactId) : [];
  }

  artifactsBesides(ids: string[]): Artifact[] {
    const { task } = this;
    const named = task ? ids.flatMap((id) => artifactsOf(task, id)) : [];
    return this.artifacts.filter((artifact) => !named.includes(artifact));
  }

  get answerArtifact(): Artifact | undefined {
    return this.answers.at(-1);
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

/** Shows a task as it runs. A pipe on stdout gets only the final answer. */
export class LivePrinter {
  /** What has been shown of the newest answer. */
  private draft = { artifactId: '', text: '' };

  constructor(private readonly view: TaskView) {}

  /** Takes an event that the view has taken already. */
  show(event: TaskEvent): void {
    if ('activityUpdate' in event) {
      const line = describeEnd(event.activityUpdate.activity);
      if (line) note(`· ${line}`);
      return;
    }
    const answer = this.view.answerArtifact;
    if (answer && answer.artifactId !== this.draft.artifactId) {
      endLine();
      this.draft = { artifactId: answer.artifactId, text: '' };
    }
    if ('task' in event && answer && (this.draft.text || !isSettled(event.task.status.state)))
      this.catchUp(describeParts(answer.parts));
    if ('artifactUpdate' in event && event.artifactUpdate.artifact.artifactId === answer?.artifactId) {
      const text = describeParts(event.artifactUpdate.artifact.parts);
      if (event.artifactUpdate.append) this.write(text);
      else this.catchUp(text);
    }
    const status =
      'statusUpdate' in event ? event.statusUpdate.status : 'task' in event ? event.task.status : undefined;
    if (status?.message && (status.state !== 'TASK_STATE_COMPLETED' || answer)) {
      const text = isAsking(status.state)
        ? textOf(status.message.parts)
        : describeParts(status.message.parts);
      note(isSettled(status.state) ? text : `· ${text}`);
    }
  }

  async finish(connection: Connection | undefined): Promise<void> {
    const { task, answer, exitStatus, answers } = this.view;
    endLine();
    if (exitStatus === EXIT.ok && (!process.stdout.isTTY || !this.draft.text || answers.length === 0)) {
      const text = process.stdout.isTTY ? inert(answer) : answer;
      process.stdout.write(text.endsWith('\n') ? text : `${text}\n`);
    }
    if (!task) return;
    const others = this.view
      .artifactsBesides(SUMMED_UP)
      .filter((artifact) => !answers.includes(artifact))
      .map(({ name, artifactId }) => name ?? artifactId);
    if (others.length > 0) note(`Further artifacts (see --json): ${others.join(', ')}`);
    for (const line of failedCheckOutput(task)) note(line);
    const summary = isTerminal(task.status.state) ? await summaryOf(task, connection) : [];
    if (summary.length > 0) note(table(summary));
    // An agent at a URL may name neither.
    const ids = [task.id && `task ${task.id}`, task.contextId && `context ${task.contextId}`].filter(Boolean);
    note(`[${stateName(task.status.state)}] ${ids.join(', ')}`.trimEnd());
  }

  /** Takes the whole answer so far. */
  private catchUp(text: string): void {
    if (!text.startsWith(this.draft.text)) {
      note('(The agent starts its answer again.)');
      this.draft.text = '';
    }
    this.write(text.slice(this.draft.text.length));
  }

  private write(text: string): void {
    printLive(text);
    this.draft.text += text;
  }
}

/** Reads a stream into a view, showing it unless `quiet`. */
export async function follow(
  events: AsyncIterable<TaskEvent> | TaskEvent[],
  view: TaskView,
  quiet = false,
  connection?: Connection,
): Promise<void> {
  const printer = quiet ? undefined : new LivePrinter(view);
  try {
    for await (const event of events) {
      view.add(event);
      printer?.show(event);
    }
  } finally {
    await printer?.finish(connection);
  }
}
