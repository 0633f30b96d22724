import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Button, number } from '../controls.js';
import { useHighlightedLines } from '../highlight.js';
import { Text } from '../text.js';
import { useChangedWords } from './changed-words.js';
import { type Row, SIGNS } from './rows.js';

/** A diff of more lines than this is drawn in full only where the reader comes. */
export const EAGER_ROWS = 1000;
const CHUNK_ROWS = 100;
const LINE_CHARACTERS = 2000;
const STEP_CHARACTERS = 200_000;
/** Stands for a byte that is not UTF-8. */
const BYTE = /([\udc80-\udcff])/u;

interface LinesProps {
  rows: Row[];
  /** Picks the language. */
  path: string;
  isLazy: boolean;
  /** No line is cut short. */
  isWhole?: boolean;
}

/** As `Text`, and names each byte that is not UTF-8. */
export function Exact({ text }: { text: string }) {
  return (
    <>
      {text
        .split(BYTE)
        .map((piece, at) =>
          at % 2 === 0 ? (
            <Text text={piece} exact />
          ) : (
            <mark class="unseen">\x{(piece.charCodeAt(0) - 0xdc00).toString(16).toUpperCase()}</mark>
          ),
        )}
    </>
  );
}

/** It never ends within a surrogate pair. */
const startOf = (text: string, length: number): string =>
  text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length - 1 : length);

function LongLine({ text }: { text: string }) {
  const [length, setLength] = useState(LINE_CHARACTERS);
  const shown = startOf(text, length);
  const left = text.length - shown.length;
  return (
    <>
      <Exact text={shown} />
      <Button onPress={left > 0 && (() => setLength(length + STEP_CHARACTERS))}>
        {left > 0 ? `Show more of this line (${number(left)} characters left)` : 'End of the line'}
      </Button>
    </>
  );
}

const isPlain = ({ text }: Row): boolean => text.length > LINE_CHARACTERS || BYTE.test(text);

/** Each side is coloured as the code that it is. */
function useColouredSide(
  rows: Row[],
  side: 'oldLine' | 'newLine',
  path: string,
): Map<Row, ComponentChildren> {
  const own = rows.filter((row) => row[side] !== undefined && !isPlain(row));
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
      <Exact text={row.text} />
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
        <div class="diff-plain">
          <Exact text={rows.map(plainOf).join('')} />
        </div>
      )}
    </div>
  );
}

export function Lines({ rows, path, isLazy, isWhole }: LinesProps) {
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
