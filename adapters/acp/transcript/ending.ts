import type { BackendEvent } from '../../../core/index.js';
import { acpErrors } from '../errors.js';

const QUOTED_CHARACTERS = 3000;

export const HISTORY_LOST =
  'The agent could not resume the earlier conversation of this context, so this turn began a new one without its history.';

export interface Circumstances {
  /** The agent's text. */
  said: string;
  historyLost: boolean;
  /** Its newest permission request was refused. */
  refused: boolean;
}

/** A task that did not complete has no answer, so its status carries the end of what was said. */
function quoted(said: string): string {
  const cut = said.length > QUOTED_CHARACTERS ? '…' : '';
  return said && `\n\nIt had said:\n${cut}${said.slice(-QUOTED_CHARACTERS).toWellFormed()}`;
}

/** The last status of a task whose agent stopped by itself. Throws if that is a failure. */
export function endingOf(reason: unknown, { said, historyLost, refused }: Circumstances): BackendEvent {
  const end = (state: 'COMPLETED' | 'REJECTED' | 'CANCELED', note: string): BackendEvent => {
    const message = [historyLost && HISTORY_LOST, note].filter(Boolean).join(' ') || undefined;
    return { status: { state: `TASK_STATE_${state}`, message } };
  };
  switch (reason) {
    case 'end_turn':
      return end('COMPLETED', said ? '' : 'The agent finished without a text answer.');
    case 'refusal':
      return end('REJECTED', `The agent refused to go on.${quoted(said)}`);
    case 'cancelled': {
      const why = refused ? 'when its request was refused' : 'by itself';
      return end(
        'CANCELED',
        `The agent broke off its turn ${why}. Send a follow-up to go on.${quoted(said)}`,
      );
    }
    case 'max_tokens':
      throw acpErrors.tokenLimit(quoted(said));
    case 'max_turn_requests':
      throw acpErrors.requestLimit(quoted(said));
    default:
      throw acpErrors.unknownStop(reason, quoted(said));
  }
}
