import MarkdownIt, { type StateBlock, type StateCore, type Token } from 'markdown-it';

/** A list takes two levels and a quote one. */
const DEEPEST_BLOCK = 16;
/** Short rows are filled up with empty cells, so a few lines could else make a vast table. */
const EMPTY_CELLS = 2000;

/** markdown-it drops what lies deeper than its `maxNesting`. This comes before that, and keeps each line as it is. */
function keepDeepLine(state: StateBlock, line: number): boolean {
  if (state.level < DEEPEST_BLOCK) return false;
  const start = (state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0);
  state.push('text', '', 0).content = `${state.src.slice(start, state.eMarks[line])}\n`;
  state.line = line + 1;
  return true;
}

function cellsOf(row: string): string[] {
  const cells = row
    .replace(/^[\s>]*\|?/, '')
    .trim()
    .split(/(?<!\\)\|/);
  return cells.at(-1) === '' ? cells.slice(0, -1) : cells;
}

/** A table drops the cells for which its head has no column. They are added to the row's last cell. */
function keepSurplusCells({ src, tokens }: StateCore): void {
  const lines = src.split('\n');
  let surplus: string[] = [];
  for (const [at, { type, map }] of tokens.entries()) {
    if (type === 'tr_open' && map) surplus = cellsOf(lines[map[0]] ?? '');
    if (type === 'td_open') surplus.shift();
    const content = tokens[at - 2];
    if (type === 'tr_close' && tokens[at - 1]?.type === 'td_close' && content)
      content.content = [content.content, ...surplus].join(' |');
  }
}

const parser = new MarkdownIt({ html: false, linkify: true, maxNesting: DEEPEST_BLOCK + 4 });
// Without these, a link's definition stays in the text, and so do a NUL and a lone carriage return.
parser.disable(['reference', 'normalize']);
parser.block.ruler.before('table', 'deep_line', keepDeepLine);
parser.core.ruler.after('block', 'surplus_cells', keepSurplusCells);
// `README.md` and `main.rs` are no hosts.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }).add('//', null);
// An address stays as it was written. `Address` decides whether it becomes a link.
parser.validateLink = () => true;
parser.normalizeLink = parser.normalizeLinkText = (address) => address;

/** The tokens of a text. Unlike plain Markdown, they hold every word of it. */
export function parse(markdown: string): Token[] {
  return parser.parse(markdown.replaceAll('\r\n', '\n'), { tableCellBudget: EMPTY_CELLS });
}
