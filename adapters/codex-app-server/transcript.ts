import type { BackendEvent } from '../../core/index.js';
import { Answer } from './answer.js';
import { codexErrors, turnFailure } from './errors.js';
import type { CodexTurn, Item, Notification } from './protocol.js';

/** A status is kept with its task's record and rewritten on every commit, so it stays short. */
const STATUS_CHARACTERS = 4000;

export const HISTORY_LOST =
  'The earlier conversation of this context is gone from Codex, so this turn began a new one without its history.';

function status(text: string): BackendEvent[] {
  const message =
    text.length > STATUS_CHARACTERS ? `${text.slice(0, STATUS_CHARACTERS).toWellFormed()}…` : text;
  return message.trim() ? [{ status: { message } }] : [];
}

function activityOf(item: Item): string {
  switch (item.type) {
    case 'commandExecution':
      return `Running: ${item.command}`;
    case 'fileChange':
      return `Editing: ${item.changes.map(({ path }) => path).join(', ')}`;
    case 'mcpToolCall':
      return `Calling: ${item.server}.${item.tool}`;
    case 'webSearch':
      return 'Searching the web.';
    case 'subAgentActivity':
      return item.kind === 'started' ? 'Starting a sub-agent.' : '';
    default:
      return '';
  }
}

/** Turns what Codex says of one turn into the task's events. */
export class Transcript {
  private readonly answer: Answer;

  constructor(
    taskId: string,
    private readonly historyLost: boolean,
  ) {
    this.answer = new Answer(`artifact-${taskId}`);
  }

  eventsFor({ method, params }: Notification): BackendEvent[] {
    switch (method) {
      case 'item/started':
        if (params.item.type === 'agentMessage') this.answer.started(params.item);
        return status(activityOf(params.item));
      case 'item/agentMessage/delta':
        return this.answer.delta(params.itemId, params.delta);
      case 'item/completed':
        if (params.item.type !== 'agentMessage') return [];
        this.answer.completed(params.item);
        return params.item.phase === 'commentary' || params.item.delivery === 'async'
          ? status(params.item.text)
          : [];
      case 'error':
        return params.willRetry ? status('The model provider failed to answer. Codex is trying again.') : [];
      default:
        return [];
    }
  }

  /** Takes the items of a turn that was not followed live. */
  replay(items: Item[]): void {
    for (const item of items) if (item.type === 'agentMessage') this.answer.completed(item);
  }

  /** The last events of a turn that completed. For any other, the error that says why not is thrown. */
  ending(turn: CodexTurn): BackendEvent[] {
    if (turn.status === 'failed') throw turnFailure(turn.error);
    if (turn.status !== 'completed') throw codexErrors.interrupted();
    const notes = [
      this.historyLost && HISTORY_LOST,
      this.answer.text === '' && 'Codex finished without an answer.',
    ];
    const message = notes.filter(Boolean).join(' ') || undefined;
    return [this.answer.finish(), { status: { state: 'TASK_STATE_COMPLETED', message } }];
  }
}
