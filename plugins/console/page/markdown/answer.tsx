import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Block } from '../../api/index.js';
import { Blocks } from '../blocks.js';
import { Copy } from '../copy.js';
import { usePart } from '../paging.js';
import { Code, Text } from '../text.js';
import { CodeBlock } from './code-block.js';
import { Markdown } from './markdown.js';
import { type Part, partsOf, piecesOf, wholeCodeOf } from './parts.js';

const SHORTEST_REST_MS = 50;
const LONGEST_REST_MS = 2000;
/** How many times as long as a drawing took the page rests before the next. */
const REST_FACTOR = 4;

/** A growing text, as often as drawing it leaves the browser most of its time. */
function usePaced(text: string, live: boolean): string {
  const [paced, setPaced] = useState({ text, since: performance.now() });
  const [rested, setRested] = useState<typeof paced>();
  useEffect(() => {
    const rest = Math.max((performance.now() - paced.since) * REST_FACTOR, SHORTEST_REST_MS);
    const timer = setTimeout(() => setRested(paced), Math.min(rest, LONGEST_REST_MS));
    return () => clearTimeout(timer);
  }, [paced]);
  useEffect(() => {
    if (live && rested === paced && text !== paced.text) setPaced({ text, since: performance.now() });
  }, [live, text, paced, rested]);
  return live ? paced.text : text;
}

function useParts(text: string): Part[] {
  const known = useRef({ text: '', parts: partsOf('') });
  const { text: earlier, parts } = known.current;
  if (text !== earlier) {
    // eslint-disable-next-line @typescript-eslint/prefer-string-starts-ends-with -- that is far slower on a long text
    const hasGrown = text.slice(0, earlier.length) === earlier;
    known.current = { text, parts: partsOf(text, hasGrown ? parts : []) };
  }
  return known.current.parts;
}

function Rendered({ text, part }: { text: string; part: Part }) {
  return (
    <div class="markdown">
      {piecesOf(text, part).map((piece) =>
        'markdown' in piece ? (
          <Markdown text={piece.markdown} />
        ) : (
          <CodeBlock code={piece.code} info={piece.fence.info} whole={() => wholeCodeOf(text, piece.fence)} />
        ),
      )}
    </div>
  );
}

/** The frame tells what the agent wrote from what the console says. */
function Framed({ text: newest, live, author }: { text: string; live: boolean; author?: string }) {
  const text = usePaced(newest, live);
  const parts = useParts(text);
  const [index, pager] = usePart(parts.length, live);
  const [raw, setRaw] = useState(false);
  const part = parts[index];
  const content = useMemo(
    () =>
      part && (raw ? <Code text={text.slice(part.from, part.to)} /> : <Rendered text={text} part={part} />),
    [text, part, raw],
  );
  return (
    <div class="answer">
      <div class="answer-bar">
        {author && (
          <b>
            <Text text={author} />
          </b>
        )}
        <div class="answer-views" role="group" aria-label="View">
          <button type="button" aria-pressed={!raw} onClick={() => setRaw(false)}>
            Markdown
          </button>
          <button type="button" aria-pressed={raw} onClick={() => setRaw(true)}>
            Raw
          </button>
        </div>
        <Copy label="Copy text" text={() => newest} />
      </div>
      {pager}
      {content}
    </div>
  );
}

interface AnswerProps {
  blocks: Block[];
  live?: boolean;
  /** The agent, where others speak too. */
  author?: string;
}

/** What an agent answered, with its text as Markdown. A `live` answer shows its end. */
export function Answer({ blocks, live = false, author }: AnswerProps) {
  return (
    <>
      {blocks.map((block) =>
        block.kind === 'text' ? (
          <Framed text={block.text} live={live} author={author} />
        ) : (
          <Blocks blocks={[block]} live={live} />
        ),
      )}
    </>
  );
}
