/**
 * Git first pairs files of the same content or name, and then compares each deleted file that is left with each new one,
 * unless that makes more pairs than the square of this. Its own limit of 1,000 can take minutes.
 */
const COMPARED_FILES = 100;

/** The options of `git diff-tree` whose output `withRenamedBlobs` reads. */
export const FINDING_RENAMES = ['--find-renames', `-l${COMPARED_FILES}`, '--raw', '--no-abbrev'];

/**
 * The patch that follows git's raw lines, with an `index` line for each file that was only renamed. Git writes none,
 * but a three-way merge needs the version that every file started from.
 */
export function withRenamedBlobs(output: Buffer): Buffer {
  const text = output.toString('latin1');
  const start = text.indexOf('\n\n') + 2;
  const renames = text.slice(0, start).matchAll(/^:(\d+) (\d+) (\w+) \3 R/gm);
  const lines = Array.from(
    renames,
    ([, oldMode, mode = '', id = '']) => `index ${id}..${id}${oldMode === mode ? ` ${mode}` : ''}\n`,
  ).values();
  // No line of a file's content starts so, since each has a sign in front.
  const patch = text
    .slice(start)
    .replace(/\nrename to [^\n]+\n(?!index )/g, (line) => line + (lines.next().value ?? ''));
  return Buffer.from(patch, 'latin1');
}
