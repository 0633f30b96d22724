import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { treeOfIndex } from './checkout.js';
import { readJson, textIn, writeJson } from './place.js';

/** Replaces the lines from `start` up to `end`, counted from 0. */
interface Edit {
  start: number;
  end: number;
  lines: string[];
}

const isFile = (version: string): boolean => version.startsWith('100');
const idOf = (version: string): string => version.slice(version.indexOf(' ') + 1);
const modeOf = (version: string): string => version.slice(0, version.indexOf(' '));

async function linesOf(files: diffs.WorkTree, version: string): Promise<string[]> {
  const content = await files.run(['cat-file', 'blob', idOf(version)]);
  return content.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** `undefined` if one of them is binary. */
async function editsBetween(files: diffs.WorkTree, from: string, to: string): Promise<Edit[] | undefined> {
  const diff = (await files.run(['diff', '--unified=0', idOf(from), idOf(to)])).toString('latin1');
  if (/(^|\n)Binary files /.test(diff)) return undefined;
  const lines = await linesOf(files, to);
  const range = (first = '', count = '1'): [number, number] => {
    const start = Number(first) - (count === '0' ? 0 : 1);
    return [start, start + Number(count)];
  };
  return [...diff.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)].map(([, a, b, c, d]) => {
    const [start, end] = range(a, b);
    return { start, end, lines: lines.slice(...range(c, d)) };
  });
}

/** Lines that are only taken out go one by one, so that the agent can write among them. */
function lineByLine(edit: Edit): Edit[] {
  if (edit.lines.length > 0) return [edit];
  return Array.from({ length: edit.end - edit.start }, (_, at) => ({
    start: edit.start + at,
    end: edit.start + at + 1,
    lines: [],
  }));
}

/** Whether `own` changes a line that `undo` does, or has put the same lines back. */
function overrules(own: Edit, undo: Edit): boolean {
  if (own.start < undo.end && undo.start < own.end) return true;
  const touches = own.start <= undo.start && undo.end <= own.end;
  return touches && undo.start === undo.end && own.lines.join('').includes(undo.lines.join(''));
}

/** The file `now` with `step` undone, but for the lines that have been changed again. Git's merge would refuse adjacent lines. */
async function without(files: diffs.WorkTree, step: diffs.Step, now: string): Promise<string> {
  if (![step.from, step.to, now].every(isFile)) return now;
  const mode = modeOf(modeOf(now) === modeOf(step.to) ? step.from : now);
  if (idOf(now) === idOf(step.to)) return `${mode} ${idOf(step.from)}`;
  const [undo, own] = await Promise.all([step.from, now].map((to) => editsBetween(files, step.to, to)));
  if (!undo || !own) return `${mode} ${idOf(now)}`;

  const isFree = (edit: Edit): boolean => !own.some((other) => overrules(other, edit));
  const edits = [...undo.flatMap(lineByLine).filter(isFree), ...own].sort(
    (a, b) => a.start - b.start || a.end - b.end,
  );
  const lines = await linesOf(files, step.to);
  const pieces = edits.flatMap((edit, at) => [
    ...lines.slice(edits[at - 1]?.end ?? 0, edit.start),
    ...edit.lines,
  ]);
  const all = [...pieces, ...lines.slice(edits.at(-1)?.end ?? 0)];
  // What was a last line without an end may have others after it now.
  const text = all
    .map((line, at) => (line.endsWith('\n') || at === all.length - 1 ? line : `${line}\n`))
    .join('');
  const input = Buffer.from(text, 'latin1');
  return `${mode} ${diffs.lineOf(await files.run(['hash-object', '-w', '--stdin'], { input }))}`;
}

/** The changes that `setup` has made. The router's index has the files as they are, and a commit has them without these. */
export class SetAside {
  private readonly file: string;

  constructor(
    private readonly files: diffs.WorkTree,
    private readonly gitDir: string,
  ) {
    this.file = join(gitDir, 'set-aside.json');
  }

  steps(): Promise<diffs.Step[]> {
    return readJson<diffs.Step[]>(this.file, []);
  }

  save(steps: diffs.Step[]): Promise<void> {
    return writeJson(this.file, steps);
  }

  /** The tree to commit, given that of the index. */
  async takeFrom(onDisk: string, level: string): Promise<string> {
    const { files } = this;
    const steps = await this.steps();
    if (steps.length === 0) return onDisk;
    const changed = new Map((await files.steps(level, onDisk)).map(({ name, to }) => [name, to]));
    const versions: [string, string][] = [];
    for (const step of steps) {
      const now = changed.get(step.name);
      if (now === step.to) versions.push([step.name, step.from]);
      else if (now !== undefined) versions.push([step.name, await without(files, step, now)]);
    }
    const env = { GIT_INDEX_FILE: join(this.gitDir, 'result-index') };
    await diffs.copyIndex(join(this.gitDir, 'index'), env.GIT_INDEX_FILE);
    await files.put(versions, env);
    const tree = await treeOfIndex(files, env);
    await writeFile(join(this.gitDir, `on-disk-${tree}`), onDisk);
    return tree;
  }

  /** The tree that `takeFrom` was last given when it made this one. */
  async onDiskAt(tree: string): Promise<string> {
    return (await textIn(join(this.gitDir, `on-disk-${tree}`))) || tree;
  }
}
