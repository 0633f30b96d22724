import { isUtf8 } from 'node:buffer';
import { type Artifact, type Finish, hasCode, type Metadata } from '../../../../core/index.js';
import { readable } from './git.js';
import type { WorkTree } from './work-tree.js';

const MAX_NAMES = 100;
/** What a patch leaves of the task's output, for the notes that come after it. */
const ROOM_FOR_NOTES = 1024;

/** Something that the reader of a patch has to know. */
export interface Caveat {
  /** Set to `true` in the artifact's metadata. */
  key: string;
  text: string;
}

/** A task's changes, as pairs of trees whose patches apply in order. */
export interface Changes {
  files: WorkTree;
  trees: [from: string, to: string][];
  caveats: Caveat[];
  /** What no patch holds, and why. */
  leftOut: Metadata[];
  /** Where the work is, such as "in the workspace". */
  place: string;
}

export function noteOn(names: string[], note: string): Metadata[] {
  if (names.length === 0) return [];
  const more = names.length - MAX_NAMES;
  return [{ files: names.slice(0, MAX_NAMES).map(readable), ...(more > 0 && { more }), note }];
}

export function withCaveats(artifact: Artifact, caveats: Caveat[]): Artifact {
  if (caveats.length === 0) return artifact;
  return {
    ...artifact,
    description: [artifact.description, ...caveats.map(({ text }) => text)].filter(Boolean).join(' '),
    metadata: { ...artifact.metadata, ...Object.fromEntries(caveats.map(({ key }) => [key, true])) },
  };
}

const sizeOf = (artifacts: Artifact[]): number =>
  Buffer.byteLength(JSON.stringify(artifacts.map((artifact) => ({ value: { artifact, lastChunk: true } }))));

/** An artifact past the agent's limit would fail a task that has done its work. */
export function addIfItFits({ artifacts, bytesLeft }: Finish, artifact: Artifact, spare = 0): boolean {
  const fits = sizeOf([...artifacts, artifact]) + spare <= bytesLeft;
  if (fits) artifacts.push(artifact);
  return fits;
}

export function addLeftOut(finish: Finish, notes: Metadata[]): void {
  const add = (all: Metadata[]): boolean =>
    addIfItFits(finish, {
      artifactId: 'left-out',
      name: 'Not in the patch',
      parts: all.map((data) => ({ data })),
    });
  if (notes.length > 0 && !add(notes)) add(notes.map(({ note }) => ({ note })));
}

/** Hermes shows any text artifact in place of an error, so only a completed task's patch is text. */
function artifactOf(patch: Buffer, { state }: Finish): Artifact {
  const isText = state === 'TASK_STATE_COMPLETED' && isUtf8(patch);
  const content = isText ? { text: patch.toString() } : { raw: patch.toString('base64') };
  return {
    artifactId: 'diff',
    name: 'Changes',
    parts: [{ ...content, mediaType: 'text/x-diff', filename: 'changes.patch' }],
  };
}

async function patchOf({ files, trees }: Changes): Promise<Buffer | undefined> {
  const patches: Buffer[] = [];
  // `git apply` renames a file as it is on disk, and would lose what another of these patches does to it.
  const findsRenames = trees.length === 1;
  try {
    for (const [from, to] of trees)
      if (from !== to) patches.push(await files.patch(from, to, { findsRenames }));
  } catch (error) {
    if (hasCode(error, 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')) return undefined;
    throw error;
  }
  return Buffer.concat(patches);
}

/** Adds the artifact `diff`, and `left-out` for whatever that cannot hold. */
export async function addChanges(finish: Finish, changes: Changes): Promise<void> {
  const { files, trees, caveats, leftOut, place } = changes;
  const partial = { key: 'partial', text: 'Partial: the artifact "left-out" says what it lacks.' };
  const all = leftOut.length > 0 ? [partial, ...caveats] : caveats;
  const patch = await patchOf(changes);
  const artifact = patch?.length ? withCaveats(artifactOf(patch, finish), all) : undefined;
  if (patch?.length === 0 || (artifact && addIfItFits(finish, artifact, ROOM_FOR_NOTES))) {
    addLeftOut(finish, leftOut);
    return;
  }

  const steps = await Promise.all(trees.map(([from, to]) => files.steps(from, to)));
  const names = [...new Set(steps.flat().map(({ name }) => name))];
  addLeftOut(finish, [
    ...noteOn(names, `The patch is too large to return. The work is ${place}.`),
    ...leftOut,
  ]);
}
