import { useState } from 'preact/hooks';
import type { Block } from '../api/index.js';
import { number, Pager } from './controls.js';

/** Controls, and the characters that reorder text. Joiners are spared, since scripts and emoji need them. */
const ACTIVE = /((?:(?![\n\t])[\p{Cc}\p{Bidi_Control}\u{e0000}-\u{e007f}])+)/u;
/** Also all that is invisible, or passes for a space or a line break. */
const ACTIVE_OR_HIDDEN = /((?:(?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;

const PAGE_CHARACTERS = 40_000;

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

/** Where a page begins: after a line break if one is near, and never within a surrogate pair. */
function startOf(text: string, page: number): number {
  const at = page * PAGE_CHARACTERS;
  if (at === 0 || at >= text.length) return at;
  const lineBreak = text.slice(at - 1000, at).lastIndexOf('\n');
  if (lineBreak >= 0) return at - 1000 + lineBreak + 1;
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/** A browser lays a paragraph out anew for every chunk, so a long one is shown a page at a time. */
function Paged({ block: { kind, text }, live }: { block: Block; live: boolean }) {
  const [chosen, choose] = useState<number>();
  const [follows] = useState(live);
  const last = Math.max(0, Math.ceil(text.length / PAGE_CHARACTERS) - 1);
  const page = Math.min(chosen ?? (follows ? last : 0), last);
  return (
    <>
      {last > 0 && (
        <Pager
          label={`Part ${number(page + 1)} of ${number(last + 1)}`}
          back={['Previous part', page > 0 && (() => choose(page - 1))]}
          on={['Next part', page < last && (() => choose(page + 1))]}
        />
      )}
      <Whole kind={kind} text={text.slice(startOf(text, page), startOf(text, page + 1))} />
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
