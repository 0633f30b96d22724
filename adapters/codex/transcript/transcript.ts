import type { BackendEvent, Metadata } from '../../../core/index.js';
import { progress } from '../../kits/agent/index.js';
import type { CodexTurn, Item, Notification } from '../client/protocol.js';
import { checkedOutput } from '../input/output-schema.js';
import { activityOf, announcementOf, planOf } from './activities.js';
import { Answer } from './answer.js';
import { diffOf } from './diff.js';
import { Images } from './images.js';

export const HISTORY_LOST =
  'The earlier conversation of this context is gone from Codex, so this turn began a new one without its history.';

/** What the end of a task depends on, besides what Codex says. */
export interface EndingOptions {
  historyLost: boolean;
  outputSchema: Metadata | undefined;
  /** A plugin that returns the changes itself turns this off. */
  diff: boolean;
}

/** Turns what Codex says during a task, in one turn of its own or several, into the task's events. */
export class Transcript {
  private readonly answer: Answer;
  private readonly diffs = new Map<string | undefined, string>();
  private readonly images: Images;

  /** `images` are the `imageIds` of the task's earlier transcripts. */
  constructor(taskId: string, images: string[] = []) {
    this.answer = new Answer(`artifact-${taskId}`);
    this.images = new Images(images);
  }

  get imageIds(): string[] {
    return [...this.images.returned];
  }

  /** The artifacts of those of these items that are images which the task does not have yet. */
  imagesIn(items: Item[]): BackendEvent[] {
    return items.flatMap((item) => {
      const artifact = item.type === 'imageGeneration' && this.images.artifactOf(item);
      return artifact ? [...this.answer.takeFirstPlace(), { artifact, lastChunk: true }] : [];
    });
  }

  eventsFor({ method, params }: Notification): BackendEvent[] {
    switch (method) {
      case 'item/started':
        if (params.item.type === 'agentMessage') this.answer.started(params.item);
        return progress(announcementOf(params.item), activityOf(params.item, 'running'));
      case 'item/agentMessage/delta':
        return this.answer.delta(params.itemId, params.delta);
      case 'item/completed':
        if (params.item.type !== 'agentMessage')
          return [...progress('', activityOf(params.item, 'completed')), ...this.imagesIn([params.item])];
        this.answer.completed(params.item);
        return params.item.phase === 'commentary' || params.item.delivery === 'async'
          ? progress(params.item.text)
          : [];
      case 'turn/diff/updated':
        this.diffs.set(params.turnId, params.diff);
        return [];
      case 'turn/plan/updated':
        return [{ status: {}, metadata: { plan: params.plan }, activity: planOf(params.plan) }];
      case 'error':
        return params.willRetry
          ? progress('The model provider failed to answer. Codex is trying again.')
          : [];
      case 'router/note':
        return progress(params.text);
      default:
        return [];
    }
  }

  /** Takes Codex's own record of the task's turns in place of what was seen of them. */
  replay(turns: CodexTurn[], workspace: string): void {
    this.answer.clear();
    this.diffs.clear();
    for (const { id, items } of turns) {
      for (const item of items) if (item.type === 'agentMessage') this.answer.completed(item);
      const changes = items.flatMap((item) =>
        item.type === 'fileChange' && item.status === 'completed' ? item.changes : [],
      );
      this.diffs.set(id, diffOf(changes, workspace));
    }
  }

  /** The last events of a task whose turns have completed. */
  ending({ historyLost, outputSchema, diff }: EndingOptions): BackendEvent[] {
    const output = outputSchema ? [checkedOutput(outputSchema, this.answer.last)] : [];
    const text = diff ? [...this.diffs.values()].join('') : '';
    const changes = { artifactId: 'diff', name: 'Changes', parts: [{ text, mediaType: 'text/x-diff' }] };
    const notes = [
      historyLost && HISTORY_LOST,
      this.answer.text === '' && this.imageIds.length === 0 && 'Codex finished without an answer.',
      this.images.note,
    ];
    return [
      this.answer.finish(),
      ...(text ? [{ artifact: changes, lastChunk: true }] : []),
      ...output,
      { status: { state: 'TASK_STATE_COMPLETED', message: notes.filter(Boolean).join(' ') || undefined } },
    ];
  }
}
