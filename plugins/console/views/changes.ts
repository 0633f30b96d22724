import { isUtf8 } from 'node:buffer';
import { diffs, shellWord } from '../../../adapters/kits/agent/index.js';
import {
  type Artifact,
  type Host,
  isRecord,
  isTerminal,
  mediaTypeOf,
  type Part,
  type Task,
} from '../../../core/index.js';
import type { Apply, ChangesView, Check, Omission, Patch } from '../api/changes.js';
import { entriesOf, type Totals, totalsOf } from '../patch/files.js';
import { blocksOf } from './blocks.js';
import { stringOf } from './metadata.js';
import { textOfPatch } from './patch-text.js';

const STATE_VARIABLE = 'A2A_ROUTER_STATE_DIR';

const numberOf = (value: unknown) => (typeof value === 'number' ? value : undefined);

function patchOf(task: Task): Patch | undefined {
  const bytes = diffs.patchOf(task);
  if (!bytes?.length) return undefined;
  return { text: textOfPatch(bytes), base64: isUtf8(bytes) ? undefined : bytes.toString('base64') };
}

const caveatsOf = ({ description, metadata }: Artifact): string[] =>
  description ? [description] : metadata?.partial ? ['The task has changed more than the patch holds.'] : [];

/** A part in any other form than the router's is shown whole. */
function omissionOf(part: Part): Omission {
  const { note, files = [], submodules = [], more = 0, ...rest } = isRecord(part.data) ? part.data : {};
  if (typeof note === 'string' && typeof more === 'number' && Object.keys(rest).length === 0) {
    const names = [files, submodules].flat().map((name) => stringOf(name) ?? JSON.stringify(name));
    return { note, names, more };
  }
  return { note: blocksOf([part])[0]?.text ?? '', names: [], more: 0 };
}

/** What the artifact with the check's output holds. Any other by that id is the agent's own. */
function checkDataOf(task: Task): Record<string, unknown> | undefined {
  const [part, ...more] = diffs.artifactOf(task, 'check')?.parts ?? [];
  return more.length === 0 && isRecord(part?.data) && typeof part.data.output === 'string'
    ? part.data
    : undefined;
}

/** A peer passes on only the artifact, and an artifact is left out where it does not fit. */
export function checkOf(task: Task): Check | undefined {
  const data = checkDataOf(task);
  const { check = data, errorCode } = task.metadata;
  if (!isRecord(check) || typeof check.passed !== 'boolean') return undefined;
  const isReported = check === data;
  return {
    passed: check.passed,
    command: stringOf(check.command),
    rounds: numberOf(check.rounds),
    seconds: numberOf(check.seconds),
    exitCode: numberOf(check.exitCode),
    timedOut: check.timedOut === true,
    isReported,
    isStale: !isReported && !check.passed && errorCode !== 'check_failed',
    output: stringOf(data?.output),
  };
}

/** It is run in a checkout, which may have a config of its own, so it always names this router. */
function applyCommandOf(id: string, { file, stateDir }: Host['config']): string {
  const command = `a2a-router tasks apply ${shellWord(id)}`;
  return file === undefined || process.env[STATE_VARIABLE]
    ? `${STATE_VARIABLE}=${shellWord(stateDir)} ${command}`
    : `${command} --config ${shellWord(file)}`;
}

function applyOf(task: Task, config: Host['config']): Apply | undefined {
  if (!diffs.canApply(task)) return undefined;
  const { previousTask, branch } = task.metadata;
  return {
    command: applyCommandOf(task.id, config),
    previousTask: stringOf(previousTask),
    isPartial: diffs.isPartial(task),
    branch: stringOf(branch),
  };
}

/** An open task has none yet. */
export function changesOf(task: Task, config: Host['config']): ChangesView {
  if (!isTerminal(task.status.state)) return { caveats: [], omissions: [] };
  return {
    patch: patchOf(task),
    caveats: [...new Set(diffs.artifactsOf(task, 'diff').flatMap(caveatsOf))].concat(
      diffs.joiningWarningOf(task) ?? [],
    ),
    omissions: diffs.artifactsOf(task, 'left-out').flatMap(({ parts }) => parts.map(omissionOf)),
    check: checkOf(task),
    apply: applyOf(task, config),
  };
}

const isPatchPart = (part: Part): boolean =>
  mediaTypeOf(part) === 'text/x-diff' && (part.text ?? part.raw) !== undefined;

/** The task's artifacts, without those that its changes show in full. */
export function otherArtifactsOf(task: Task): Artifact[] {
  const { artifacts = [], status } = task;
  if (!isTerminal(status.state)) return artifacts;
  const shown = new Set([
    ...diffs.artifactsOf(task, 'diff').filter(({ parts }) => parts.every(isPatchPart)),
    ...diffs.artifactsOf(task, 'left-out'),
    checkOf(task)?.output === undefined ? undefined : diffs.artifactOf(task, 'check'),
  ]);
  return artifacts.filter((artifact) => !shown.has(artifact));
}

/** The counts that an ended task's changes show, if it has a patch. */
export function totalsOfTask(task: Task): Totals | undefined {
  const patch = isTerminal(task.status.state) ? diffs.patchOf(task) : undefined;
  return patch?.length ? totalsOf(entriesOf(textOfPatch(patch))) : undefined;
}
