import { isTerminal, RouterError } from '../../../core/control/index.js';
import type { Task } from '../../../core/index.js';
import { type Connection, type Place, reachTask } from '../../lookup/connection.js';
import { EXIT } from '../../output/exit-status.js';
import {
  artifactOf,
  filesIn,
  isPartial,
  joiningWarningOf,
  oldNameOf,
  type PatchedFile,
  patchOf,
  shownName,
  totalOf,
} from '../../output/patch.js';
import { describeParts } from '../../output/task-view.js';
import { inert, note, print, printJson, table, visible } from '../../output/terminal.js';

const COLOUR_OF_MARK: Partial<Record<string, number>> = { '+': 32, '-': 31, '@': 36 };
const BOLD = 1;

export async function endedTask(connection: Connection, id: string): Promise<Task> {
  const task = await connection.getTask(id);
  if (isTerminal(task.status.state)) return task;
  throw new RouterError('TASK_OPEN', 'The task has not ended, and has no patch yet.');
}

/** Tells what the reader of a task's patch has to know. */
export function noteCaveats(task: Task): void {
  const [patch, leftOut] = [artifactOf(task, 'diff'), artifactOf(task, 'left-out')];
  if (patch?.description) note(patch.description);
  if (leftOut) note(`Not in the patch: ${describeParts(leftOut.parts)}`);
}

function coloured(text: string): string {
  let isHeader = true;
  const lines = text.split('\n').map((line) => {
    if (line.startsWith('diff --git ')) isHeader = true;
    else if (/^(@@ |GIT binary patch)/.test(line)) isHeader = false;
    const code = isHeader ? BOLD : COLOUR_OF_MARK[line.charAt(0)];
    return code && line ? `\x1b[${code}m${line}\x1b[m` : line;
  });
  return lines.join('\n');
}

function statOf(files: PatchedFile[]): string {
  const rows = files.map((file) => {
    const { name, added, removed, isBinary } = file;
    const oldName = oldNameOf(file);
    return [
      visible(shownName(oldName ? `${oldName} => ${name}` : name)),
      isBinary ? '| binary' : `| +${added} -${removed}`,
    ];
  });
  return `${table(rows)}\n${totalOf(files)}`;
}

function countsOf(file: PatchedFile): object {
  const { name, added, removed, isBinary } = file;
  const oldName = oldNameOf(file);
  return { path: shownName(name), oldPath: oldName && shownName(oldName), added, removed, isBinary };
}

function printPatch(patch: Buffer): void {
  const { stdout } = process;
  if (!stdout.isTTY) stdout.write(patch);
  else {
    const text = inert(visible(patch.toString()));
    stdout.write(stdout.hasColors() ? coloured(text) : text);
  }
}

export async function diff(
  given: string,
  options: Place & { stat?: boolean; json?: boolean },
): Promise<number> {
  const { connection, id } = await reachTask(given, options);
  const task = await endedTask(connection, id);
  const patch = patchOf(task);
  if (options.json) printJson({ taskId: id, files: patch ? filesIn(patch).map(countsOf) : [] });
  else if (patch && options.stat) print(statOf(filesIn(patch)));
  else if (patch) printPatch(patch);
  noteCaveats(task);
  const warning = joiningWarningOf(task);
  if (warning) note(warning);
  if (!patch && !isPartial(task)) note('The task has no patch.');
  const { previousTask } = task.metadata;
  if (typeof previousTask === 'string')
    note(`It builds on the task ${previousTask}, whose work \`tasks apply\` brings along.`);
  return patch && !isPartial(task) ? EXIT.ok : EXIT.failed;
}
