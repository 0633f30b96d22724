import { isRecord, type Metadata } from '../../core/index.js';

/** What the tools take from a task's metadata, besides its outcome. No other file here reads those keys. */
export function factsOf({ metadata = {} }: { metadata?: Metadata }) {
  const text = (key: string): string | undefined =>
    typeof metadata[key] === 'string' ? metadata[key] : undefined;
  return {
    agent: text('agent'),
    createdAt: text('createdAt'),
    requestMessageId: text('requestMessageId'),
    resultId: text('resultId'),
    origin: isRecord(metadata.origin) ? metadata.origin : undefined,
    cancelRequested: metadata.cancelRequested === true,
    historyLost: metadata.historyLost === true,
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
