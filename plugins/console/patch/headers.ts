import { parsePatch } from 'diff';
import { type Binary, binaryOf } from './binary.js';
import type { Section } from './sections.js';

export interface FileHeader {
  status: 'added' | 'deleted' | 'modified' | 'renamed' | 'copied';
  name: string;
  /** What it was renamed or copied from. */
  source?: string;
  oldMode?: string;
  newMode?: string;
  binary?: Binary;
}

const NO_FILE = '/dev/null';
const BINARY = /^(GIT binary patch$|Binary files )/;
/** Git quotes any name that has one of the other characters. */
const NAME = /^(?:[^\0-\x1f"\\]+|"[^\0-\x1f]+")$/; // eslint-disable-line no-control-regex
const MAX_HEADER_CHARACTERS = 100_000;

/** What git writes after `diff --git`, in its order. */
const GIT_HEADER = new RegExp(
  [
    '^diff --git (?<names>.+)\n',
    '(?:new file mode (?<addedMode>\\d{6})\n|deleted file mode (?<deletedMode>\\d{6})\n|',
    '(?:old mode (?<oldMode>\\d{6})\nnew mode (?<newMode>\\d{6})\n)?',
    '(?:(?:dis)?similarity index \\d+%\n)?',
    '(?:(?<move>rename|copy) from (?<from>.+)\n\\k<move> to (?<to>.+)\n)?)',
    '(?:index [\\da-f]+\\.\\.[\\da-f]+(?: (?<mode>\\d{6}))?\n)?',
    '(?:--- (?<before>.+)\n\\+\\+\\+ (?<after>.+)\n)?$',
  ]
    .join('')
    // A dot would stop at U+2028, which a name may hold.
    .replaceAll('.+', '[^\n]+'),
);

const onSide = (side: 'a' | 'b', name: string): string => name.replace(/^"?/, `$&${side}/`);
const withoutSide = (name: string): string => name.replace(/^("?)[ab]\//, '$1');
/** Git ends a name that has a space with a tab. */
const withoutTab = (name: string): string => name.replace(/\t$/, '');

/** A name whose bytes decoding would lose stays as git has quoted it: a byte order mark, or what is not UTF-8. */
function unquoted(name: string): string {
  if (!name.startsWith('"') || /[^\\]"./s.test(name) || name.includes('\\357\\273\\277')) return name;
  const decoded = parsePatch(`diff --git ${name} ${name}`)[0]?.newFileName;
  return !decoded || decoded.includes('\ufffd') ? name : decoded;
}

function gitHeaderOf({ header, hunks }: Section): FileHeader | undefined {
  const binaryAt = header.findIndex((line) => BINARY.test(line));
  const text = `${(binaryAt < 0 ? header : header.slice(0, binaryAt)).join('\n')}\n`;
  const fields = text.length < MAX_HEADER_CHARACTERS ? GIT_HEADER.exec(text)?.groups : undefined;
  if (!fields) return undefined;
  const { names = '', addedMode, deletedMode, oldMode, newMode, mode, move, before, after } = fields;
  // But for a rename or a copy, the first line has the same name twice, which may hold spaces.
  const sameName = withoutSide(names.slice(0, (names.length - 1) / 2));
  const { from = sameName, to = sameName } = fields;
  if (!NAME.test(from) || !NAME.test(to) || names !== `${onSide('a', from)} ${onSide('b', to)}`)
    return undefined;

  const sides = `${addedMode ? NO_FILE : onSide('a', from)} and ${deletedMode ? NO_FILE : onSide('b', to)}`;
  const binary = binaryAt < 0 ? undefined : binaryOf(header.slice(binaryAt), sides);
  const hasHunks = hunks.length > 0;
  const isSound =
    binaryAt >= 0
      ? binary !== undefined && before === undefined && !hasHunks
      : before !== undefined && after !== undefined
        ? hasHunks && `${withoutTab(before)} and ${withoutTab(after)}` === sides
        : !hasHunks && (addedMode ?? deletedMode ?? newMode ?? move) !== undefined;
  if (!isSound || (mode && (addedMode ?? deletedMode ?? newMode))) return undefined;

  const name = unquoted(to);
  if (addedMode) return { status: 'added', name, newMode: addedMode, binary };
  if (deletedMode) return { status: 'deleted', name, oldMode: deletedMode, binary };
  const file = { name, oldMode: oldMode ?? mode, newMode: newMode ?? mode, binary };
  if (!move) return { ...file, status: 'modified' };
  return { ...file, status: move === 'copy' ? 'copied' : 'renamed', source: unquoted(from) };
}

/** Outside of git, a backend names a file with `---` and `+++` alone. */
function plainHeaderOf({ header, hunks }: Section): FileHeader | undefined {
  const [before = '', after = ''] = header.map((line) => withoutTab(line));
  const name = withoutSide((after === `+++ ${NO_FILE}` ? before : after).slice('+++ '.length));
  if (header.length !== 2 || hunks.length === 0 || !NAME.test(name)) return undefined;
  const [hasOld, hasNew] = [before === `--- ${onSide('a', name)}`, after === `+++ ${onSide('b', name)}`];
  if (hasOld && hasNew) return { status: 'modified', name: unquoted(name) };
  if (hasNew && before === `--- ${NO_FILE}`) return { status: 'added', name: unquoted(name) };
  return hasOld && after === `+++ ${NO_FILE}` ? { status: 'deleted', name: unquoted(name) } : undefined;
}

/**
 * What a section's header says, if it is exactly what git would write for that. Git reads much else, such as names
 * that disagree, and a summary of such a header could hide what `git apply` does.
 */
export const headerOf = (section: Section): FileHeader | undefined =>
  gitHeaderOf(section) ?? plainHeaderOf(section);
