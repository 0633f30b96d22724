import { textOf } from '../../core/index.js';
import type { Ending } from '../a2a-peer/index.js';

/** Hermes fails a task with one of these while its agent may go on working. */
const GAVE_UP: [marker: string, meaning: string][] = [
  [
    '[agent did not reply in time]',
    'Hermes stopped waiting for its agent; A2A_REPLY_TIMEOUT in Hermes sets how long it waits.',
  ],
  [
    '[profile did not reply in time]',
    "Hermes stopped waiting for the profile's agent; its timeout in Hermes, or else A2A_REPLY_TIMEOUT, sets how long it waits.",
  ],
  ['[client disconnected]', 'Hermes gave the task up when the connection to it was cut.'],
  ['[task orphaned', 'Hermes swept the task away unfinished.'],
  ['[agent shutting down]', 'Hermes shut down during the task.'],
];

const TURN_LIMIT =
  'Hermes takes five messages per conversation, and this one was not run. Start a new conversation, wait for an idle hour, ' +
  'or raise A2A_MAX_PINGPONG_TURNS in Hermes (to 20 at most).';

/** Says what Hermes' endings mean. */
export function explain(ending: Ending): Ending {
  const { state } = ending;
  const text = textOf(ending.parts);
  const reworded = (words: string, outcome: Partial<Ending>): Ending => ({
    state,
    parts: [{ text: words }],
    ...outcome,
  });

  if (state === 'TASK_STATE_CANCELED') {
    const words = 'The task was canceled, but Hermes does not stop its agent. The work may still be running.';
    return reworded(words, { mayStillRun: true });
  }
  if (state === 'TASK_STATE_REJECTED' && text.startsWith('Anti-loop protection')) {
    return reworded(`HERMES_TURN_LIMIT: ${TURN_LIMIT}`, { errorCode: 'hermes_turn_limit' });
  }
  const meaning = GAVE_UP.find(([marker]) => text.startsWith(marker))?.[1];
  if (state !== 'TASK_STATE_FAILED' || meaning === undefined) return ending;
  return reworded(
    `HERMES_GAVE_UP: ${meaning} The work may still have run, and its answer is lost. Check its effects before you send it again.`,
    { errorCode: 'hermes_gave_up', unknownCause: 'hermes_gave_up', mayStillRun: true },
  );
}
