import { isRecord, type Metadata } from '../../core/index.js';

const textsIn = (list: unknown): string[] =>
  Array.isArray(list) ? list.filter((one) => typeof one === 'string') : [];

/** What the tools take from a task's metadata, besides its outcome. No other file here reads those keys. */
export function factsOf({ metadata = {} }: { metadata?: Metadata }) {
  const text = (key: string): string | undefined =>
    typeof metadata[key] === 'string' ? metadata[key] : undefined;
  const { steering } = metadata;
  return {
    agent: text('agent'),
    createdAt: text('createdAt'),
    requestMessageId: text('requestMessageId'),
    resultId: text('resultId'),
    origin: isRecord(metadata.origin) ? metadata.origin : undefined,
    cancelRequested: metadata.cancelRequested === true,
    historyLost: metadata.historyLost === true,
    /** The task waits at a limit. */
    resumeAt: text('resumeAt'),
    /** The ids of the messages that steered an ended task, and that its agent is not known to have had. */
    steering: isRecord(steering)
      ? { undelivered: textsIn(steering.undelivered), unconfirmed: textsIn(steering.unconfirmed) }
      : undefined,
    peerTaskId: text('peerTaskId'),
    /** The task ran in a worktree. */
    commit: text('commit'),
    check: isRecord(metadata.check) ? metadata.check : undefined,
    recoveredBy: text('recoveredBy'),
    /** The artifacts are drafts from before a question. */
    answerInStatus: metadata.answerInStatus === true,
    /** The status message is the router's note, and no answer. */
    emptyAnswer: metadata.emptyAnswer === true,
  };
}
