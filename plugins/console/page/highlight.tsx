import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { languageOf, lowlight } from './languages.js';
import { Text } from './text.js';

/**
 * Some grammars take quadratic time or worse, and the page's content policy allows no worker. So code is coloured
 * a slice at a time, a long line not at all, and only for a few milliseconds between two turns of the browser.
 */
const SLICE_CHARACTERS = 4000;
const LINE_CHARACTERS = 500;
const TURN_MS = 15;

type Tree = ReturnType<typeof lowlight.highlight>['children'];
type Line = { text: string; scope?: string }[];

let turnEndsAt: number | undefined;

function hasTime(): boolean {
  if (turnEndsAt === undefined) {
    turnEndsAt = performance.now() + TURN_MS;
    setTimeout(() => (turnEndsAt = undefined));
    return true;
  }
  return performance.now() < turnEndsAt;
}

/** A slice ends before a line that starts a new top-level paragraph, if it can: a comment or string seldom spans that. */
function slicesOf(code: string): string[] {
  const slices: string[] = [];
  let lines: string[] = [];
  let size = 0;
  for (const line of code.split('\n')) {
    const isGoodPlace = size > SLICE_CHARACTERS / 2 && lines.at(-1) === '' && /^\S/.test(line);
    if (size > 0 && (isGoodPlace || size + line.length > SLICE_CHARACTERS)) {
      slices.push(lines.join('\n'));
      [lines, size] = [[], 0];
    }
    lines.push(line);
    size += line.length + 1;
  }
  return [...slices, lines.join('\n')];
}

function addTo(lines: Line[], tree: Tree, scope?: string): Line[] {
  for (const node of tree) {
    if (node.type === 'element') addTo(lines, node.children, [node.properties.className].flat().join(' '));
    if (node.type !== 'text') continue;
    for (const [at, text] of node.value.split('\n').entries()) {
      if (at > 0) lines.push([]);
      if (text) lines.at(-1)?.push({ text, scope });
    }
  }
  return lines;
}

function tokensOf(code: string, language: string): Line[] {
  try {
    return addTo([[]], lowlight.highlight(language, code).children);
  } catch {
    // A grammar that fails costs only the colours.
    return [];
  }
}

const plain = (text: string): ComponentChildren => <Text text={text} exact />;

function coloured(slice: string, language: string): ComponentChildren[] {
  const lines = slice.split('\n');
  const tokens = tokensOf(
    lines.map((line) => (line.length > LINE_CHARACTERS ? '' : line)).join('\n'),
    language,
  );
  return lines.map((line, at) => {
    const pieces = tokens[at] ?? [];
    // Half of a surrogate pair in each of two tokens would get a hidden character past `Text`.
    const isFaithful =
      pieces.map(({ text }) => text).join('') === line && !pieces.some(({ text }) => /\p{Cs}/u.test(text));
    if (!isFaithful) return plain(line);
    return pieces.map(({ text, scope }) => (scope ? <span class={scope}>{plain(text)}</span> : plain(text)));
  });
}

/**
 * One node for each of `code.split('\n')`, with hidden characters named. `nameOrPath` is a language or a file's path.
 * The text is all there at once; where there is much, its colours follow.
 */
export function useHighlightedLines(code: string, nameOrPath: string): ComponentChildren[] {
  const language = languageOf(nameOrPath);
  const [round, setRound] = useState(0);
  const known = useRef(new Map<string, ComponentChildren[]>());
  const { lines, isDone } = useMemo(() => {
    const before = known.current;
    known.current = new Map();
    let isDone = true;
    const lines = slicesOf(code).flatMap((slice) => {
      const key = `${language} ${slice}`;
      const nodes = before.get(key) ?? (language && hasTime() ? coloured(slice, language) : undefined);
      if (nodes) known.current.set(key, nodes);
      else if (language) isDone = false;
      return nodes ?? slice.split('\n').map(plain);
    });
    return { lines, isDone };
  }, [code, language, round]);
  useEffect(() => {
    if (isDone) return;
    const timer = setTimeout(() => setRound(round + 1));
    return () => clearTimeout(timer);
  }, [isDone, round]);
  return lines;
}

/** The content of a `<pre>`. */
export function Highlighted({ code, language }: { code: string; language: string }) {
  const lines = useHighlightedLines(code, language);
  return <>{lines.map((line, at) => [at > 0 && '\n', line])}</>;
}
