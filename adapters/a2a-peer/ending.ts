import { isAsking, type Metadata, type RouterError, stateName, textOf } from '../../core/index.js';
import type { Ending } from './dialect.js';
import { fingerprintOf, hashOf, type PeerQuestion, type SavedTask } from './identity.js';
import { isBlank, type Mirror, PARTS_PER_MESSAGE } from './mirror.js';

export const HISTORY_LOST =
  'The peer may still be at work on an earlier message of this context, so this one went to a new conversation, without its history.';

export function hasAnswer(mirror: Mirror): boolean {
  return !isBlank([...mirror.artifactParts, ...mirror.lastWords, ...mirror.recorded]);
}

/** Whether the peer has made no artifact, or left them as they were when it last asked. */
export function lacksNewArtifacts({ artifactParts }: Mirror, { earlierArtifacts }: SavedTask): boolean {
  return isBlank(artifactParts) || earlierArtifacts === hashOf(textOf(artifactParts));
}

/** What a peer that is a router says of its own doubts holds here too. */
function doubtsIn({ bridgeState, unknownCause, computationStopped }: Metadata): Metadata {
  return {
    ...(bridgeState === 'outcome_unknown' && {
      bridgeState,
      unknownCause: String(unknownCause).slice(0, 100),
    }),
    ...(computationStopped === 'unknown' && { computationStopped }),
  };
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
    return { state, parts: words, metadata: { errorCode, ...doubtsIn(mirror.doubts) } };
  }
  if (!hasAnswer(mirror)) {
    const text = 'The peer completed the task with an empty answer.';
    const words = isBlank(mirror.progress)
      ? [{ text }]
      : [{ text: `${text} While it worked, it last said:` }, ...mirror.progress];
    return { state, parts: words, metadata: { emptyAnswer: true } };
  }
  const repeatsAnswer =
    parts.every(({ text }) => text !== undefined) && textOf(parts) === textOf(mirror.artifactParts);
  if (repeatsAnswer) return { state, parts: [] };
  const answerInStatus = (areDrafts && !isBlank(parts)) || undefined;
  return { state, parts, metadata: { answerInStatus } };
}

/** The ending of a task that the peer has completed, and then would not show. */
export function unreadEnding({ code }: RouterError): Ending {
  const text = `The peer completed the task, but its answer could not be read (${code}). The work has run; do not send it again.`;
  return { state: 'TASK_STATE_COMPLETED', parts: [{ text }], metadata: { answerUnread: true } };
}

/** The question of a peer's task that asks. */
export function questionIn({ status, artifactParts, lastWords, recorded }: Mirror): PeerQuestion {
  const parts = (isBlank(lastWords) ? recorded : lastWords).slice(0, PARTS_PER_MESSAGE);
  return {
    parts: parts.length > 0 ? parts : [{ text: 'The peer waits for input, and does not say which.' }],
    state: isAsking(status.state) ? status.state : undefined,
    messageId: status.message?.messageId,
    fingerprint: fingerprintOf(status),
    artifacts: hashOf(textOf(artifactParts)),
  };
}
