import { PART_CHARACTERS, wholeCharacterAt } from '../paging.js';

const SHORTEST_PART = PART_CHARACTERS / 4;
const LONGEST_TABLE_HEAD = 2000;

const OPENING = /^( *(?:[-+*] +|\d{1,9}[.)] +)?)(`{3,}|~{3,})/;
const CLOSING = /^( *)(`{3,}|~{3,})\s*$/;
const UNDER_TABLE_HEAD = /^(?=.*\|)(?=.*-)[-|:\s]+$/;

export interface Fence {
  marker: string;
  info: string;
  indent: number;
  markerAt: number;
  codeAt: number;
}

/** What a part's end leaves open, for the next to go on with. */
interface Open {
  fence?: Fence;
  tableHead?: string;
}

/** A stretch of an answer that is short enough to parse and lay out at once. */
export interface Part {
  from: number;
  to: number;
  before: Open;
  after: Open;
}

export type Piece = { markdown: string } | { code: string; fence: Fence };

function* linesOf(text: string, from: number, to: number) {
  const stretch = text.slice(from, to);
  for (let at = 0; at < stretch.length;) {
    const end = stretch.indexOf('\n', at) + 1 || stretch.length;
    yield { line: stretch.slice(at, end), at: from + at, end: from + end };
    at = end;
  }
}

function fenceOpenedBy(line: string, at: number): Fence | undefined {
  const [, lead, marker] = OPENING.exec(line) ?? [];
  if (lead === undefined || marker === undefined) return undefined;
  const info = line.slice(lead.length + marker.length).trim();
  if (marker.startsWith('`') && info.includes('`')) return undefined;
  return { marker, info, indent: lead.length, markerAt: at + lead.length, codeAt: at + line.length };
}

function closes(line: string, { marker, indent }: Fence): boolean {
  const [, lead = '', closing] = CLOSING.exec(line) ?? [];
  return closing?.startsWith(marker) === true && lead.length < indent + 4;
}

/** Ends between two blocks if it can, or else between two lines. */
function partAt(text: string, from: number, before: Open): Part {
  const limit = from + PART_CHARACTERS;
  if (text.length <= limit) return { from, to: text.length, before, after: {} };
  let { fence, tableHead } = before;
  let [lastBlock, lastLine, previous] = [from, from, ''];
  for (const { line, at, end } of linesOf(text, from, limit)) {
    if (!line.endsWith('\n')) break;
    if (fence) {
      if (closes(line, fence)) fence = undefined;
    } else {
      fence = fenceOpenedBy(line, at);
      if (/^\S/.test(line) && (fence || !previous.trim())) lastBlock = at;
      if (fence || !line.trim()) tableHead = undefined;
      else if (previous.length + line.length < LONGEST_TABLE_HEAD && UNDER_TABLE_HEAD.test(line))
        tableHead ??= previous + line;
    }
    [lastLine, previous] = [end, line];
  }
  if (lastBlock - from >= SHORTEST_PART) return { from, to: lastBlock, before, after: {} };
  const to = lastLine - from >= SHORTEST_PART ? lastLine : wholeCharacterAt(text, limit);
  return { from, to, before, after: { fence, tableHead } };
}

/** `earlier` are the parts of a beginning of the text. Only the last of them is looked at again. */
export function partsOf(text: string, earlier: Part[] = []): Part[] {
  const parts = earlier.slice(0, -1);
  do {
    const last = parts.at(-1);
    parts.push(partAt(text, last?.to ?? 0, last?.after ?? {}));
  } while (parts.at(-1)?.to !== text.length);
  return parts;
}

/** The fence's code between two places, and where the text goes on after it. */
function codeIn(text: string, fence: Fence, from: number, to: number): { code: string; end: number } {
  const indentation = new RegExp(`^ {0,${fence.indent}}`);
  let code = '';
  for (const { line, end } of linesOf(text, from, to)) {
    if (closes(line, fence)) return { code, end };
    code += line.replace(indentation, '').replace(/\r\n$/, '\n');
  }
  return { code, end: to };
}

export const wholeCodeOf = (text: string, fence: Fence): string =>
  codeIn(text, fence, fence.codeAt, text.length).code;

/** A fence that spans parts is kept from the parser, which would see only one of its ends. */
export function piecesOf(text: string, { from, to, before, after }: Part): Piece[] {
  const pieces: Piece[] = [];
  let at = from;
  if (before.fence) {
    const { code, end } = codeIn(text, before.fence, from, to);
    pieces.push({ code, fence: before.fence });
    at = end;
  }
  const opened = after.fence === before.fence ? undefined : after.fence;
  pieces.push({ markdown: (before.tableHead ?? '') + text.slice(at, opened?.markerAt ?? to) });
  if (opened) pieces.push({ code: codeIn(text, opened, opened.codeAt, to).code, fence: opened });
  return pieces;
}
