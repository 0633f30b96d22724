import type { Block } from '../api/index.js';
import { PART_CHARACTERS, usePart, wholeCharacterAt } from './paging.js';

/** Controls, and the characters that reorder text. Joiners are spared, since scripts and emoji need them. */
const ACTIVE = /((?:(?![\n\t])[\p{Cc}\p{Bidi_Control}\u{e0000}-\u{e007f}])+)/u;
/** Also all that is invisible, or passes for a space or a line break. */
const ACTIVE_OR_HIDDEN = /((?:(?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;

const nameOf = (character: string): string =>
  `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;

/** Text of a task. `exact` is for commands and diffs, where every character counts. */
export function Text({ text, exact = false }: { text: string; exact?: boolean }) {
  const pieces = exact ? text.split(ACTIVE_OR_HIDDEN) : text.replaceAll('\r\n', '\n').split(ACTIVE);
  return (
    <>
      {pieces.map((piece, at) =>
        at % 2 === 0 ? piece : <mark class="unseen">{Array.from(piece, nameOf).join(' ')}</mark>,
      )}
    </>
  );
}

export function Code({ text }: { text: string }) {
  return (
    <pre class="code">
      <Text text={text} exact />
    </pre>
  );
}

function classOf(line: string): string {
  if (/^index [\da-f]+\.\.[\da-f]+( \d+)?$/.test(line)) return 'file hashes';
  if (/^(diff --git |(---|\+\+\+) ("?[ab]\/|\/dev\/null))/.test(line)) return 'file';
  if (line.startsWith('@@')) return 'hunk';
  if (line.startsWith('+')) return 'added';
  return line.startsWith('-') ? 'removed' : '';
}

/** With `sign`, the text is a whole file that is added or removed. */
export function Diff({ text, sign = '' }: { text: string; sign?: string }) {
  const lines = text.replace(/\n$/, '').split('\n');
  return (
    <pre class="code diff">
      {lines.map((line) => (
        <span class={classOf(sign + line)}>
          <Text text={`${sign}${line}\n`} exact />
        </span>
      ))}
    </pre>
  );
}

function Whole({ kind, text }: Block) {
  if (kind === 'diff') return <Diff text={text} />;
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
      {blocks.map((block) => (
        <Paged block={block} live={live} />
      ))}
    </>
  );
}

export function Facts({ facts }: { facts: Record<string, string> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Text text={name} exact />
          </dt>
          <dd>
            <Text text={value} exact />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Problem({ error }: { error: { message: string } | undefined }) {
  if (!error) return null;
  return (
    <p class="problem" role="alert">
      <Text text={error.message} />
    </p>
  );
}
