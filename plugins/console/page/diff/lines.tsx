import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Button } from '../controls.js';
import { useHighlightedLines } from '../highlight.js';
import { usePart, wholeCharacterAt } from '../paging.js';
import { Text, withStandIns } from '../text.js';
import { number } from '../wording.js';
import { useChangedWords } from './changed-words.js';
import { type Row, SIGNS } from './rows.js';

const EAGER_ROWS = 1000;
const EAGER_CHARACTERS = 100_000;
/** A browser cuts a page off at some millions of pixels. */
export const PART_ROWS = 50_000;
const CHUNK_ROWS = 100;
const LINE_CHARACTERS = 2000;
const STEP_CHARACTERS = 200_000;

/** A large diff is drawn in full only where the reader comes. */
export const isLarge = (diff: string): boolean =>
  diff.length > EAGER_CHARACTERS || diff.split('\n').length > EAGER_ROWS;

interface LinesProps {
  rows: Row[];
  /** Picks the language. */
  path: string;
  isLazy: boolean;
  /** Nothing is cut short or paged. */
  isWhole?: boolean;
}

const startOf = (text: string, length: number): string => text.slice(0, wholeCharacterAt(text, length));

function LongLine({ text }: { text: string }) {
  const [length, setLength] = useState(LINE_CHARACTERS);
  const shown = startOf(text, length);
  const left = text.length - shown.length;
  return (
    <>
      <Text text={shown} exact />
      <Button onPress={left > 0 && (() => setLength(length + STEP_CHARACTERS))}>
        {left > 0 ? `Show more of this line (${number(left)} characters left)` : 'End of the line'}
      </Button>
    </>
  );
}

/** Each side is coloured as the code that it is. */
function useColouredSide(
  rows: Row[],
  side: 'oldLine' | 'newLine',
  path: string,
): Map<Row, ComponentChildren> {
  const own = rows.filter((row) => row[side] !== undefined && row.text.length <= LINE_CHARACTERS);
  const lines = useHighlightedLines(own.map(({ text }) => text).join('\n'), path);
  return new Map(own.map((row, at) => [row, lines[at]]));
}

/** Rows of one hunk. */
function Run({ rows, path, isWhole }: Omit<LinesProps, 'isLazy'>) {
  const before = useColouredSide(rows, 'oldLine', path);
  const after = useColouredSide(rows, 'newLine', path);
  const contentOf = (row: Row): ComponentChildren =>
    after.get(row) ??
    before.get(row) ??
    (row.text.length > LINE_CHARACTERS && !isWhole ? (
      <LongLine text={row.text} />
    ) : (
      <Text text={row.text} exact />
    ));
  return (
    <div ref={useChangedWords(rows)}>
      {rows.map((row) => (
        <div class={`diff-row ${row.kind}`}>
          <span class="line-number" data-line={row.oldLine} />
          <span class="line-number" data-line={row.newLine} />
          <span class="sign">{SIGNS[row.kind]}</span>
          <span class="line">{contentOf(row)}</span>
        </div>
      ))}
    </div>
  );
}

function runsOf(rows: Row[]): Row[][] {
  const starts = rows.flatMap(({ kind }, at) => (at === 0 || kind === 'heading' ? at : []));
  return starts.map((start, at) => rows.slice(start, starts[at + 1]));
}

/** Until it is scrolled to, a lazy chunk is one plain text, which is cheap and which the browser's search finds. */
function Chunk({ rows, path, isLazy, isWhole }: LinesProps) {
  const [isDrawn, setDrawn] = useState(!isLazy);
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isDrawn || !element.current) return;
    const observer = new IntersectionObserver((seen) => {
      if (seen.some(({ isIntersecting }) => isIntersecting)) setDrawn(true);
    });
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [isDrawn]);
  const plainOf = ({ kind, text }: Row): string => {
    const shown = isWhole ? text : startOf(text, LINE_CHARACTERS);
    return `${SIGNS[kind] ?? ''}${shown}${shown === text ? '' : '…'}\n`;
  };
  return (
    <div ref={element} class={isLazy ? 'diff-chunk' : undefined} style={{ '--rows': rows.length }}>
      {isDrawn ? (
        runsOf(rows).map((run) => <Run rows={run} path={path} isWhole={isWhole} />)
      ) : (
        <div class="diff-plain">{withStandIns(rows.map(plainOf).join(''))}</div>
      )}
    </div>
  );
}

function Part({ rows, path, isLazy, isWhole }: LinesProps) {
  // The same elements are not rendered again.
  return useMemo(() => {
    const highest = rows.reduce((most, { oldLine = 0, newLine = 0 }) => Math.max(most, oldLine, newLine), 0);
    return (
      <div class="diff-lines" style={{ '--digits': String(highest).length }}>
        {Array.from({ length: Math.ceil(rows.length / CHUNK_ROWS) }, (_, at) => (
          <Chunk
            rows={rows.slice(at * CHUNK_ROWS, (at + 1) * CHUNK_ROWS)}
            path={path}
            isLazy={isLazy}
            isWhole={isWhole}
          />
        ))}
      </div>
    );
  }, [rows, path, isLazy, isWhole]);
}

export function Lines({ rows, ...props }: LinesProps) {
  const size = props.isWhole ? rows.length : PART_ROWS;
  const count = Math.ceil(rows.length / size);
  const [at, pager] = usePart(count, false);
  const part = useMemo(() => rows.slice(at * size, (at + 1) * size), [rows, at, size]);
  return (
    <>
      {pager}
      <Part key={at} rows={part} {...props} />
      {at < count - 1 && <p class="diff-note">The file goes on in the next part.</p>}
    </>
  );
}
