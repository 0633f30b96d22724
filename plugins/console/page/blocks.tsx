import type { Block } from '../api/index.js';
import { Diff } from './diff/diff.js';
import { PART_CHARACTERS, usePart, wholeCharacterAt } from './paging.js';
import { Code, Text } from './text.js';

function Whole({ kind, text }: Block) {
  if (kind !== 'text') return <Code text={text} />;
  return (
    <p class="prose">
      <Text text={text} />
    </p>
  );
}

/** Where a part begins: after a line break if one is near. */
function startOf(text: string, part: number): number {
  const at = part * PART_CHARACTERS;
  if (at === 0 || at >= text.length) return at;
  const lineBreak = text.slice(at - 1000, at).lastIndexOf('\n');
  return lineBreak >= 0 ? at - 1000 + lineBreak + 1 : wholeCharacterAt(text, at);
}

function Paged({ block: { kind, text }, live }: { block: Block; live: boolean }) {
  const [part, pager] = usePart(Math.ceil(text.length / PART_CHARACTERS), live);
  return (
    <>
      {pager}
      <Whole kind={kind} text={text.slice(startOf(text, part), startOf(text, part + 1))} />
    </>
  );
}

/** A `live` text shows its end. */
export function Blocks({ blocks, live = false }: { blocks: Block[]; live?: boolean }) {
  return (
    <>
      {blocks.map((block) =>
        block.kind === 'diff' ? <Diff text={block.text} /> : <Paged block={block} live={live} />,
      )}
    </>
  );
}
