import { diffWordsWithSpace } from 'diff';
import { useEffect, useRef } from 'preact/hooks';
import type { Row } from './rows.js';

const LINE_CHARACTERS = 500;
/** Lines that differ in more words than this are not one line that was edited. */
const MAX_EDITS = 12;

type Span = [start: number, end: number];

/** The positions of each removed line and the one that replaces it, where as many are added as removed. */
function pairsOf(rows: Row[]): [removed: number, added: number][] {
  const signs = rows.map(({ kind }) => (kind === 'removed' ? '-' : kind === 'added' ? '+' : ' ')).join('');
  return [...signs.matchAll(/(-+)(\+*)/g)].flatMap(({ index, 1: removed = '', 2: added = '' }) =>
    removed.length === added.length
      ? Array.from(removed, (_, at): [number, number] => [index + at, index + added.length + at])
      : [],
  );
}

function spansOf(before: string, after: string): Record<'removed' | 'added', Span[]> {
  const spans: Record<'removed' | 'added', Span[]> = { removed: [], added: [] };
  if (Math.max(before.length, after.length) > LINE_CHARACTERS) return spans;
  let [oldAt, newAt] = [0, 0];
  for (const { value, added, removed } of diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS }) ??
    []) {
    if (removed) spans.removed.push([oldAt, oldAt + value.length]);
    if (added) spans.added.push([newAt, newAt + value.length]);
    if (!added) oldAt += value.length;
    if (!removed) newAt += value.length;
  }
  return spans;
}

function rangeIn(line: Element, [start, end]: Span): Range {
  const range = new Range();
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  for (let at = 0, node = texts.nextNode(); node && at < end; node = texts.nextNode()) {
    const length = node.nodeValue?.length ?? 0;
    if (start >= at && start < at + length) range.setStart(node, start - at);
    if (end <= at + length) range.setEnd(node, end - at);
    at += length;
  }
  return range;
}

function highlightOf(kind: 'removed' | 'added'): Highlight {
  const highlight = CSS.highlights.get(`${kind}-words`) ?? new Highlight();
  CSS.highlights.set(`${kind}-words`, highlight);
  return highlight;
}

/**
 * A ref for the element of `rows`, in which the words that an edit has changed are marked. The browser paints them,
 * so the elements that colour the syntax stay whole.
 */
export function useChangedWords(rows: Row[]) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!element.current || !('highlights' in CSS)) return;
    const lines = element.current.querySelectorAll('.line');
    const marks = pairsOf(rows).flatMap((pair) => {
      const [removed, added] = pair.map((at) => lines[at]);
      if (!removed || !added) return [];
      const spans = spansOf(removed.textContent, added.textContent);
      return [
        ...spans.removed.map((span) => ({
          highlight: highlightOf('removed'),
          range: rangeIn(removed, span),
        })),
        ...spans.added.map((span) => ({ highlight: highlightOf('added'), range: rangeIn(added, span) })),
      ];
    });
    for (const { highlight, range } of marks) highlight.add(range);
    return () => marks.forEach(({ highlight, range }) => highlight.delete(range));
  });
  return element;
}
