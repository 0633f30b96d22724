import { type ArtifactView, type Block, type Head, isAnswer } from '../api/index.js';
import { Blocks } from './blocks.js';

export const noteOf = ({ note }: Head): Block[] => [{ kind: 'text', text: note }];

/** Some agents answer in their last status, and not in an artifact. */
export function isNoteTheAnswer({ note, state, metadata }: Head, artifacts: ArtifactView[]): boolean {
  return (
    note !== '' && state === 'completed' && (metadata.answerInStatus === true || !artifacts.some(isAnswer))
  );
}

/** The words of the last status: why the task has ended as it has, or why that is not known. */
export function Outcome({ head }: { head: Head }) {
  if (!head.note || !(head.ended || head.isUnknown)) return null;
  return (
    <div class={`quoted ${head.state}`}>
      <Blocks blocks={noteOf(head)} />
    </div>
  );
}
