export {
  artifactOf,
  artifactsOf,
  canApply,
  isPartial,
  joiningWarningOf,
  patchesOf,
  patchOf,
} from '../../adapters/kits/agent/diffs/task-patch.js';

/** One file of a patch in git's format. Names are bytes, carried as Latin-1. */
export interface PatchedFile {
  name: string;
  /** What the patch starts from, unless it makes the file. A change of mode alone names no blob. */
  before?: { name: string; mode?: string; blob?: string };
  added: number;
  removed: number;
  isBinary: boolean;
}

const ESCAPES: Partial<Record<string, string>> = {
  a: '\x07',
  b: '\b',
  t: '\t',
  n: '\n',
  v: '\v',
  f: '\f',
  r: '\r',
};

/** The file's earlier name, if the patch renames it. */
export const oldNameOf = ({ name, before }: PatchedFile): string | undefined =>
  before?.name === name ? undefined : before?.name;

/** A file's name for people, on one line. */
export const shownName = (name: string): string =>
  Buffer.from(name, 'latin1').toString().replaceAll('\n', '\\n');

function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name
    .slice(1, -1)
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
}

function fileOf(section: string): PatchedFile {
  const lines = section.split('\n');
  const bodyAt = lines.findIndex((line) => /^(@@ |GIT binary patch|Binary files )/.test(line));
  const [names = '', ...header] = bodyAt < 0 ? lines : lines.slice(0, bodyAt);
  const body = bodyAt < 0 ? [] : lines.slice(bodyAt);
  const field = (key: string): string | undefined =>
    header.find((line) => line.startsWith(`${key} `))?.slice(key.length + 1);

  // But for a rename, the first line has the same name twice, which may hold spaces.
  const sameName = unquoted(names.slice(0, (names.length - 1) / 2)).slice('a/'.length);
  const [from = sameName, name = sameName] = [field('rename from'), field('rename to')].map(
    (given) => given && unquoted(given),
  );
  const [, blob, sameMode] = /^([0-9a-f]+)\.\.[0-9a-f]+(?: (\d+))?$/.exec(field('index') ?? '') ?? [];
  const mode = sameMode ?? field('old mode') ?? field('deleted file mode');
  return {
    name,
    before: field('new file mode') ? undefined : { name: from, mode, blob },
    added: body.filter((line) => line.startsWith('+')).length,
    removed: body.filter((line) => line.startsWith('-')).length,
    isBinary: body[0]?.startsWith('@@') === false,
  };
}

/** No line of a file's content can start as a header does, since each has a mark in front. */
export const filesIn = (patch: Buffer): PatchedFile[] =>
  `\n${patch.toString('latin1')}`.split('\ndiff --git ').slice(1).map(fileOf);

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Such as `2 files changed, +10 -3`. */
export function totalOf(files: PatchedFile[]): string {
  const sum = (key: 'added' | 'removed'): number => files.reduce((total, file) => total + file[key], 0);
  const count = new Set(files.map(({ name }) => name)).size;
  return `${counted(count, 'file')} changed, +${sum('added')} -${sum('removed')}`;
}
