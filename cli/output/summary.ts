import { isRecord, usageOf } from '../../core/control/index.js';
import type { Task } from '../../core/index.js';
import type { Connection } from '../lookup/connection.js';
import { artifactOf, canApply, counted, filesIn, isPartial, patchOf, shownName, totalOf } from './patch.js';
import { withCommas } from './usage.js';

const SHOWN_FILES = 3;
const SHOWN_OUTPUT_LINES = 20;

export function checkOf({ metadata: { check } }: Task) {
  if (!isRecord(check) || typeof check.passed !== 'boolean') return undefined;
  return { passed: check.passed, command: String(check.command), rounds: Number(check.rounds) };
}

function changesOf(task: Task): string {
  const patch = patchOf(task);
  if (!patch) return isPartial(task) ? 'not in a patch' : '';
  const files = filesIn(patch);
  const names = [...new Set(files.map(({ name }) => name))];
  const shown = [...names.slice(0, SHOWN_FILES).map(shownName), ...(names.length > SHOWN_FILES ? ['…'] : [])];
  return `${totalOf(files)} (${shown.join(', ')})${isPartial(task) ? ', and more that the patch leaves out' : ''}`;
}

function verdictOf(task: Task): string {
  const check = checkOf(task);
  if (!check) return '';
  const rounds = check.rounds > 1 ? ` after ${counted(check.rounds, 'round')}` : '';
  return `${check.passed ? 'passed' : 'FAILED'}${rounds}: ${check.command}`;
}

function tokensOf(task: Task): string {
  const { inputTokens, outputTokens, totalTokens } = usageOf(task);
  if (inputTokens !== undefined && outputTokens !== undefined)
    return `${withCommas(inputTokens)} in, ${withCommas(outputTokens)} out`;
  return totalTokens === undefined ? '' : withCommas(totalTokens);
}

/** The lines that the check has printed, marked so that they cannot pose as the command's own. */
function checkOutput(task: Task): string[] {
  const data = artifactOf(task, 'check')?.parts[0]?.data;
  const output = isRecord(data) && typeof data.output === 'string' ? data.output.trimEnd() : '';
  return output === '' ? [] : output.split('\n').map((line) => `│ ${line}`);
}

export const failedCheckOutput = (task: Task): string[] =>
  checkOf(task)?.passed === false ? checkOutput(task).slice(-SHOWN_OUTPUT_LINES) : [];

/** The verdict and all of the output of a task that was checked. */
export const describeCheck = (task: Task): string => [verdictOf(task), ...checkOutput(task)].join('\n');

/** The rows that tell how an ended task went. */
export async function summaryOf(task: Task, connection: Connection | undefined): Promise<string[][]> {
  const changes = changesOf(task);
  const { commit } = task.metadata;
  const found =
    connection && (changes || canApply(task))
      ? (await connection.shortId(task.id)) + connection.flags
      : task.id;
  return [
    ['Files', changes || (commit ? 'none changed' : '')],
    ['Check', verdictOf(task)],
    ['Tokens', tokensOf(task)],
    ['Review', changes && `a2a-router tasks diff ${found}`],
    ['Apply', canApply(task) ? `a2a-router tasks apply ${found}` : ''],
  ].filter(([, value]) => value !== '');
}
