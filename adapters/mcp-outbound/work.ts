import { isUtf8 } from 'node:buffer';
import { parsePatch, type StructuredPatch } from 'diff';
import { type Artifact, isRecord, type Part, type Static, type Task, Type } from '../../core/index.js';
import { factsOf } from './task-facts.js';

/** What a coding agent's job has done besides its answer. A peer's artifacts may hold anything, so all is bounded. */

const STAT_CHARACTERS = 1000;
const OUTPUT_CHARACTERS = 1000;
const COMMAND_CHARACTERS = 200;
/** The router adds the number of a further turn to the ids of its artifacts. */
const FURTHER_TURN = /^(.*)-([1-9]\d{0,3})$/s;

export const Check = Type.Object({
  passed: Type.Boolean(),
  command: Type.String(),
  rounds: Type.Integer({ description: "The agent's attempts." }),
  exit_code: Type.Optional(Type.Integer()),
  timed_out: Type.Optional(Type.Boolean()),
  output: Type.Optional(
    Type.String({ description: 'Its last lines, if it failed. artifact_id "check" has more.' }),
  ),
});
export type Check = Static<typeof Check>;

export const Changes = Type.Object({
  files: Type.Integer(),
  added: Type.Integer(),
  removed: Type.Integer(),
  stat: Type.Optional(
    Type.Array(Type.String(), {
      description: 'The first files. artifact_id "stat" has all, and "diff" the patch.',
    }),
  ),
  partial: Type.Optional(Type.Boolean({ description: 'The patch lacks some of the changes.' })),
  apply: Type.Optional(
    Type.String({
      description: "The work is not in the user's checkout until this command is run there.",
    }),
  ),
});
export type Changes = Static<typeof Changes>;

const artifactOf = ({ artifacts }: Task, id: string): Artifact | undefined =>
  artifacts?.find(({ artifactId }) => artifactId === id);

/** A peer's further turn is a task of its own there, with its own patch and check. */
const laterOnesOf = ({ artifacts = [] }: Task, id: string): Artifact[] =>
  artifacts.filter(({ artifactId }) => FURTHER_TURN.exec(artifactId)?.[1] === id);

const bytesOf = (parts: Part[]): Buffer =>
  Buffer.concat(
    parts.map(({ text = '', raw }) => (raw === undefined ? Buffer.from(text) : Buffer.from(raw, 'base64'))),
  );

/** The patch of a task that did not complete is stored as bytes. A model needs text, in one piece. */
export function withReadablePatch(task: Task): Task {
  const diff = artifactOf(task, 'diff');
  const [first, ...more] = diff?.parts ?? [];
  if (!diff || first?.mediaType !== 'text/x-diff' || (first.raw === undefined && more.length === 0))
    return task;
  const { mediaType, filename } = first;
  const bytes = bytesOf(diff.parts);
  const content = isUtf8(bytes) ? { text: bytes.toString() } : { raw: bytes.toString('base64') };
  const parts = [{ ...content, mediaType, filename }];
  return { ...task, artifacts: task.artifacts?.map((one) => (one === diff ? { ...diff, parts } : one)) };
}

/** A peer passes on only the artifact, and an artifact is left out where it does not fit. */
export function checkOf(task: Task): Check | undefined {
  const data = (laterOnesOf(task, 'check').at(-1) ?? artifactOf(task, 'check'))?.parts[0]?.data;
  const { passed, command, rounds, exitCode, timedOut, output } =
    (isRecord(data) ? data : factsOf(task).check) ?? {};
  if (typeof passed !== 'boolean' || typeof command !== 'string') return undefined;
  const whole = (value: unknown): number | undefined => (Number.isInteger(value) ? Number(value) : undefined);
  return {
    passed,
    command: command.slice(0, COMMAND_CHARACTERS).toWellFormed(),
    rounds: whole(rounds) ?? 1,
    exit_code: whole(exitCode),
    timed_out: timedOut === true || undefined,
    output:
      !passed && typeof output === 'string' ? output.slice(-OUTPUT_CHARACTERS).toWellFormed() : undefined,
  };
}

interface FileStat {
  line: string;
  added: number;
  removed: number;
}

function fileStatOf(file: StructuredPatch): FileStat {
  const { oldFileName, newFileName, hunks } = file;
  const [before, after] = [oldFileName, newFileName].map((name) =>
    name === '/dev/null' ? undefined : name?.replace(/^[ab]\//, ''),
  );
  const count = (sign: string): number =>
    hunks.reduce((sum, { lines }) => sum + lines.filter((line) => line.startsWith(sign)).length, 0);
  const [added, removed] = [count('+'), count('-')];
  const kind = (file.isCreate ?? !before) ? 'A' : (file.isDelete ?? !after) ? 'D' : file.isRename ? 'R' : 'M';
  const name = kind === 'R' ? `${before ?? ''} => ${after ?? ''}` : (after ?? before ?? '');
  const shown = /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
  // A binary file, an empty one and a change of mode have no lines to count.
  return { line: `${kind} ${shown}${hunks.length > 0 ? ` +${added} -${removed}` : ''}`, added, removed };
}

/** `undefined` without a patch, or with one that cannot be read as such. */
function statOf(task: Task): FileStat[] | undefined {
  const parts = artifactOf(task, 'diff')?.parts;
  if (parts?.[0]?.mediaType !== 'text/x-diff') return undefined;
  try {
    const files = parsePatch(parts[0].text ?? bytesOf(parts).toString());
    const named = files.filter(({ oldFileName, newFileName }) => (newFileName ?? oldFileName) !== undefined);
    return named.length > 0 ? named.map(fileStatOf) : undefined;
  } catch {
    return undefined;
  }
}

/** A line for each file of the patch, to be paged as an artifact is. */
export function statArtifactOf(task: Task): Artifact | undefined {
  const stat = statOf(task);
  return stat && { artifactId: 'stat', parts: [{ text: stat.map(({ line }) => line).join('\n') }] };
}

export function changesOf(task: Task): Changes | undefined {
  const stat = statOf(task);
  if (!stat) return undefined;
  let room = STAT_CHARACTERS;
  return {
    files: stat.length,
    added: stat.reduce((sum, { added }) => sum + added, 0),
    removed: stat.reduce((sum, { removed }) => sum + removed, 0),
    stat: stat.map(({ line }) => line).filter((line) => (room -= line.length + 3) >= 0),
    partial:
      artifactOf(task, 'diff')?.metadata?.partial === true ||
      laterOnesOf(task, 'diff').length > 0 ||
      undefined,
    // Without a worktree, the agent has changed the checkout itself.
    apply: factsOf(task).commit === undefined ? undefined : `a2a-router tasks apply ${task.id}`,
  };
}

/** The task's artifacts' parts. A line comes before the answer of each further turn. */
export function partsByTurn(task: Task, isAnswer: (part: Part) => boolean): Part[] {
  const { artifacts = [], status } = task;
  const ids = new Set(artifacts.map(({ artifactId }) => artifactId));
  const { passed = true, rounds = 0 } = checkOf(task) ?? {};
  // An attempt that was canceled, or failed, has had no check.
  const attempts = rounds + (passed || status.state === 'TASK_STATE_COMPLETED' ? 0 : 1);
  const turnOf = (artifactId: string): number => {
    const [, first = '', turn = '1'] = FURTHER_TURN.exec(artifactId) ?? [];
    // A peer may number its artifacts for reasons of its own.
    return ids.has(first) || Number(turn) <= attempts ? Number(turn) : 1;
  };
  const areAllAttempts = [...ids].every((id) => turnOf(id) <= attempts);
  let latest = 1;
  return artifacts.flatMap(({ artifactId, parts }) => {
    const answer = parts.filter(isAnswer);
    const turn = turnOf(artifactId);
    if (answer.length === 0 || turn <= latest) return answer;
    latest = turn;
    const line = areAllAttempts
      ? `The check failed, and the agent was sent back. Attempt ${turn}`
      : `The agent went on with the job. Turn ${turn}`;
    return [{ text: `\n[${line}:]` }, ...answer];
  });
}
