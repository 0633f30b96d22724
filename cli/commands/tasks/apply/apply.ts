import { isRecord, stateName } from '../../../../core/control/index.js';
import type { Task } from '../../../../core/index.js';
import { type Place, reachTask } from '../../../lookup/connection.js';
import { EXIT } from '../../../output/exit-status.js';
import { CommandError } from '../../../output/failure.js';
import { artifactOf, counted, isPartial, patchOf, shownName } from '../../../output/patch.js';
import { checkOf } from '../../../output/summary.js';
import { note, print, printJson } from '../../../output/terminal.js';
import { endedTask, noteCaveats } from '../diff.js';
import { type Chain, chainOf, textIn } from './chain.js';
import { type Change, Checkout } from './checkout.js';
import { updateFiles } from './files.js';
import { mergeWork } from './merge.js';
import { refusals } from './refusals.js';
import { APPLY, ROUTER_EMAIL, stepsOfCommits, stepsOfPatches } from './steps.js';

interface Options extends Place {
  branch?: string;
  json?: boolean;
}

const SUBJECT_CHARACTERS = 72;

/** The tree `ours` with the work in it. */
async function resultOn(
  checkout: Checkout,
  ours: string,
  task: Task,
  { tasks, gap }: Chain,
): Promise<string> {
  if (gap === undefined) return mergeWork(checkout, await stepsOfPatches(checkout, tasks, ours), ours);
  const steps = await stepsOfCommits(checkout, task);
  if (!steps) throw refusals.incomplete(gap, textIn(task.metadata, 'branch'));
  note(`The work is taken from the router's commits, since ${gap}.`);
  return mergeWork(checkout, steps, ours);
}

/** Whether the files have the one patch, though the index has not: as in the workspace where a task has worked. */
async function isInFiles(checkout: Checkout, { tasks, gap }: Chain): Promise<boolean> {
  const [input, ...others] = tasks.flatMap((task) => patchOf(task) ?? []);
  if (!input || others.length > 0 || gap) return false;
  const { ok, complaint } = await checkout.attempt([...APPLY, '--reverse', '--check'], { input });
  // Another mode is only a warning.
  return ok && complaint === '';
}

async function applyToFiles(checkout: Checkout, task: Task, chain: Chain): Promise<Change[]> {
  const staged = await checkout.stagedTree();
  try {
    const result = await resultOn(checkout, staged, task, chain);
    const changes = await checkout.changes(staged, result);
    if (changes.length > 0) await updateFiles(checkout, staged, result, changes);
    return changes;
  } catch (error) {
    if (error instanceof CommandError && (await isInFiles(checkout, chain))) return [];
    throw error;
  }
}

function messageFor({ id, metadata }: Task, title: string): Buffer {
  const subject = Array.from(title.trim().replace(/\p{Cc}[^]*/u, ''))
    .slice(0, SUBJECT_CHARACTERS)
    .join('');
  const agent = textIn(metadata, 'agent') ?? 'an agent';
  return Buffer.from(`${subject || `Work of ${agent}`}\n\nAgent: ${agent}\nTask: ${id}\n`);
}

async function applyToBranch(checkout: Checkout, task: Task, chain: Chain, name: string, title: string) {
  const [head, committed] = await Promise.all([checkout.find('HEAD'), checkout.committedTree()]);
  const result = await resultOn(checkout, committed, task, chain);
  // A CI job's git often has no user.
  const hasUser = (await checkout.attempt(['var', 'GIT_COMMITTER_IDENT'])).ok;
  const commit =
    head && result === committed
      ? head
      : await checkout.run(['commit-tree', result, ...(head ? ['-p', head] : [])], {
          input: messageFor(task, title),
          config: hasUser ? [] : ['user.name=a2a-router', `user.email=${ROUTER_EMAIL}`],
        });
  await checkout.run(['branch', '--no-track', '--', name, commit]);
  return checkout.changes(committed, result);
}

/** A task that changed nothing ran no check, so the one whose work it hands on counts too. */
function warningsAbout({ tasks }: Chain): string[] {
  const lastChange = tasks.findLastIndex((task) => artifactOf(task, 'diff') ?? isPartial(task));
  return tasks.flatMap((task, at) => {
    const { id, status } = task;
    const check = checkOf(task);
    const counts = at === lastChange || at === tasks.length - 1;
    const leftOut = artifactOf(task, 'left-out')?.parts ?? [];
    const problems = [
      counts && check?.passed === false && `failed its check, \`${check.command}\``,
      counts && status.state !== 'TASK_STATE_COMPLETED' && `did not complete (${stateName(status.state)})`,
      leftOut.some(({ data }) => isRecord(data) && data.submodules) &&
        'changed submodules, which stay as they are here',
    ];
    return problems.flatMap((problem) => (problem ? `The task ${id} ${problem}.` : []));
  });
}

function describe(changes: Change[], branch: string | undefined): string {
  if (changes.length === 0)
    return `The checkout has this work already.${branch === undefined ? '' : ` Made the branch ${branch} at HEAD.`}`;
  const files = counted(changes.length, 'file');
  return [
    ...changes.map(({ status, name }) => `${status} ${shownName(name)}`),
    branch === undefined
      ? `Applied and staged the changes to ${files}.`
      : `Made the branch ${branch}, with a commit that changes ${files}.`,
  ].join('\n');
}

export async function apply(given: string, options: Options): Promise<number> {
  const { branch, json } = options;
  const { connection, id } = await reachTask(given, options);
  const task = await endedTask(connection, id);
  const chain = await chainOf(task, connection);
  chain.tasks.forEach(noteCaveats);
  const changes = await Checkout.use(process.cwd(), async (checkout) =>
    branch === undefined
      ? applyToFiles(checkout, task, chain)
      : applyToBranch(checkout, task, chain, branch, await connection.titleOf(id)),
  );

  const files = changes.map(({ name, status }) => ({ path: shownName(name), status }));
  const warnings = warningsAbout(chain);
  if (json) printJson({ taskId: id, files, branch, warnings });
  else print(describe(changes, branch));
  if (task.metadata.commit === undefined && changes.length > 0)
    note(
      "The task names no commit of a worktree, so this is its own patch, without those of its context's earlier tasks.",
    );
  for (const warning of warnings) note(`Warning: ${warning}`);
  return EXIT.ok;
}
