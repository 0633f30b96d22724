import { type Metadata, type Part, stateName, textOf } from '../../core/index.js';
import type { Ending } from './dialect.js';
import { type Mirror, usableParts } from './mirror.js';

export const HISTORY_LOST =
  'The peer may still be at work on an earlier message of this context, so this one went to a new conversation, without its history.';

const isBlank = (parts: Part[]): boolean => parts.every(({ text }) => text?.trim() === '');

export function hasAnswer(mirror: Mirror): boolean {
  return !isBlank([...mirror.artifactParts, ...usableParts(mirror.status.message?.parts)]);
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
export function endingOf(mirror: Mirror): Ending {
  const { state = 'TASK_STATE_FAILED', message } = mirror.status;
  const parts = usableParts(message?.parts);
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
  return { state, parts: repeatsAnswer ? [] : parts };
}
