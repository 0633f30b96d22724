import { CommandError } from '../output/failure.js';

const GROUPS = /^(.{1,8})(.{0,4})(.{0,4})(.{0,4})(.{0,12})$/;
const WHOLE_LENGTH = 36;
/** An id starts with its millisecond, so no task that comes later shares this much of it. */
const TIME_LENGTH = 13;
const SHOWN_MATCHES = 10;

/** The first few ids that start so. */
export type IdSearch = (prefix: string) => Promise<string[]>;

/** An id or its start as the router writes it, also from MCP's `bt-` form. `undefined` for any other text. */
function spelledOut(given: string): string | undefined {
  const digits = given.toLowerCase().replace(/^bt-/, '').replaceAll('-', '');
  return /^[0-9a-f]+$/.test(digits) ? GROUPS.exec(digits)?.slice(1).filter(Boolean).join('-') : undefined;
}

/** The id that the user means. What matches nothing stays as it is, for its receiver to judge. */
export async function wholeId(given: string, search: IdSearch): Promise<string> {
  const prefix = spelledOut(given);
  if (prefix === undefined) return given;
  if (prefix.length === WHOLE_LENGTH && given.startsWith('bt-')) return prefix;
  if (given.length === WHOLE_LENGTH) return given;
  const found = await search(prefix);
  if (found.length <= 1) return found[0] ?? given;
  const matches = found.slice(0, SHOWN_MATCHES);
  const lines = found.length > matches.length ? [...matches, 'and more'] : matches;
  throw new CommandError(
    'AMBIGUOUS_ID',
    `Several tasks have an id that starts with "${given}". Give more of it:\n  ${lines.join('\n  ')}`,
    { matches },
  );
}

/** A short form that names this task for good, or else the whole id. */
export async function shortId(id: string, search: IdSearch): Promise<string> {
  const prefix = id.slice(0, TIME_LENGTH);
  return (await search(prefix).catch(() => [])).length === 1 ? prefix : id;
}
