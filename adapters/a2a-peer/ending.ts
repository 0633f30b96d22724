import { isAsking, type Metadata, type Part, stateName, textOf } from '../../core/index.js';
import type { Ending } from './dialect.js';
import { fingerprintOf, hashOf, type PeerQuestion, type SavedTask } from './identity.js';
import { type Mirror, usableParts } from './mirror.js';

export const HISTORY_LOST =
  'The peer may still be at work on an earlier message of this context, so this one went to a new conversation, without its history.';

const isBlank = (parts: Part[]): boolean => parts.every(({ text }) => text?.trim() === '');

export function hasAnswer(mirror: Mirror): boolean {
  return !isBlank([...mirror.artifactParts, ...mirror.lastWords]);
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
  const parts = mirror.lastWords;
  if (state !== 'TASK_STATE_COMPLETED') {
    const words = isBlank(parts)
      ? [{ text: `The peer says that the task is ${stateName(state)}, and not why.` }]
      : parts;
    const errorCode = state === 'TASK_STATE_CANCELED' ? undefined : `peer_${stateName(state)}`;
    return { state, parts: words, metadata: { errorCode, ...doubtsIn(mirror.metadata) } };
  }
  if (!hasAnswer(mirror)) {
    return {
      state,
      parts: [{ text: 'The peer completed the task with an empty answer.' }],
      metadata: { emptyAnswer: true },
    };
  }
  const repeatsAnswer =
    parts.every(({ text }) => text !== undefined) && textOf(parts) === textOf(mirror.artifactParts);
  if (repeatsAnswer) return { state, parts: [] };
  // Artifacts from before the last question are drafts, if the peer has since spoken and left them as they were.
  const answerInStatus =
    (!isBlank(parts) && earlierArtifacts === hashOf(textOf(mirror.artifactParts))) || undefined;
  return { state, parts, metadata: { answerInStatus } };
}

/** The question of a peer's task that asks. */
export function questionIn({ status, artifactParts }: Mirror): PeerQuestion {
  const parts = usableParts(status.message?.parts);
  return {
    parts: parts.length > 0 ? parts : [{ text: 'The peer waits for input, and does not say which.' }],
    state: isAsking(status.state) ? status.state : undefined,
    messageId: status.message?.messageId,
    fingerprint: fingerprintOf(status),
    artifacts: hashOf(textOf(artifactParts)),
  };
}
