import {
  isAsking,
  isTerminal,
  type RouterError,
  stateName,
  type StatusEvent,
  textOf,
} from '../../../core/index.js';
import { withCallsInWords } from '../client/function-calls.js';
import type { Ending } from '../dialect.js';
import { peerErrors } from '../errors.js';
import { fingerprintOf, hashOf, type PeerQuestion, type SavedTask } from './identity.js';
import { isBlank, type Mirror, PARTS_PER_MESSAGE } from './mirror.js';
import { limitIn, uncertaintyIn } from './peer-metadata.js';

const QUOTED_CHARACTERS = 500;

export const HISTORY_LOST =
  'The peer may still be at work on an earlier message of this context, so this one went to a new conversation, without its history.';

export function hasAnswer(mirror: Mirror): boolean {
  return !isBlank([...mirror.artifactParts, ...mirror.lastWords, ...mirror.recorded]);
}

/** Whether the peer has made no artifact, or left them as they were when it last asked. */
export function lacksNewArtifacts({ artifactParts }: Mirror, { earlierArtifacts }: SavedTask): boolean {
  return isBlank(artifactParts) || earlierArtifacts === hashOf(textOf(artifactParts));
}

/** The ending of a peer's task that is in a terminal state. */
export function endingOf(mirror: Mirror, { earlierArtifacts }: SavedTask): Ending {
  const { state = 'TASK_STATE_FAILED' } = mirror.status;
  // Artifacts from before the last question are drafts, if the peer has since spoken and left them as they were.
  const areDrafts = earlierArtifacts === hashOf(textOf(mirror.artifactParts));
  const isRecorded = state === 'TASK_STATE_COMPLETED' && areDrafts && isBlank(mirror.lastWords);
  const parts = (isRecorded ? mirror.recorded : mirror.lastWords).slice(0, PARTS_PER_MESSAGE);
  if (state !== 'TASK_STATE_COMPLETED') {
    const words = isBlank(parts)
      ? [{ text: `The peer says that the task is ${stateName(state)}, and not why.` }]
      : parts;
    const errorCode = state === 'TASK_STATE_CANCELED' ? undefined : `peer_${stateName(state)}`;
    return { state, parts: words, errorCode, ...uncertaintyIn(mirror.outcomeKeys) };
  }
  if (!hasAnswer(mirror)) {
    const text = 'The peer completed the task with an empty answer.';
    const words = isBlank(mirror.progress)
      ? [{ text }]
      : [{ text: `${text} While it worked, it last said:` }, ...mirror.progress];
    return { state, parts: words, answer: 'empty' };
  }
  const repeatsAnswer =
    parts.every(({ text }) => text !== undefined) && textOf(parts) === textOf(mirror.artifactParts);
  if (repeatsAnswer) return { state, parts: [] };
  return { state, parts, answer: areDrafts && !isBlank(parts) ? 'inStatus' : undefined };
}

/** The error for a peer's task that has failed at a limit, and is known to have stopped. */
export function limitErrorOf({ outcomeKeys }: Mirror, ending: Ending): RouterError | undefined {
  const limit = limitIn(outcomeKeys);
  if (!limit || ending.state !== 'TASK_STATE_FAILED' || ending.mayStillRun || ending.unknownCause)
    return undefined;
  const words = textOf(ending.parts).slice(0, QUOTED_CHARACTERS).toWellFormed();
  return peerErrors.atLimit(limit.code, words, limit.resetsAt);
}

/** The ending of a task that the peer has completed, and then would not show. */
export function unreadEnding({ code }: RouterError): Ending {
  const text = `The peer completed the task, but its answer could not be read (${code}). The work has run; do not send it again.`;
  return { state: 'TASK_STATE_COMPLETED', parts: [{ text }], answer: 'unread' };
}

const ANSWER_KEYS = { inStatus: 'answerInStatus', empty: 'emptyAnswer', unread: 'answerUnread' };

/** The status that ends the router's task so. A further turn takes back what the one before has said of its answer. */
export function lastStatusOf(ending: Ending, isFurtherTurn = false): StatusEvent {
  const { state, parts, errorCode, unknownCause, mayStillRun, answer } = ending;
  const takenBack = isFurtherTurn ? { answerInStatus: false, emptyAnswer: false } : {};
  return {
    status: {
      state: isTerminal(state) ? state : 'TASK_STATE_FAILED',
      message: parts.length > 0 ? { parts } : undefined,
      unknownCause,
      mayStillRun,
    },
    metadata: { errorCode, ...takenBack, ...(answer && { [ANSWER_KEYS[answer]]: true }) },
  };
}

/** The question of a peer's task that asks. */
export function questionIn({ status, artifactParts, lastWords, recorded }: Mirror): PeerQuestion {
  const parts = withCallsInWords(isBlank(lastWords) ? recorded : lastWords).slice(0, PARTS_PER_MESSAGE);
  return {
    parts: parts.length > 0 ? parts : [{ text: 'The peer waits for input, and does not say which.' }],
    state: isAsking(status.state) ? status.state : undefined,
    messageId: status.message?.messageId,
    fingerprint: fingerprintOf(status),
    artifacts: hashOf(textOf(artifactParts)),
  };
}
