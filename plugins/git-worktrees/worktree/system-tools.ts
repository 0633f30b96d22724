/** `cp`, `find` and `rm`, which walk a large tree many times faster than Node does, and outside of its process. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { diffs } from '../../../adapters/kits/agent/index.js';

const PATHS_PER_COMMAND = 500;
/** The owner's PATH may name a folder that an agent writes. */
const env = { PATH: '/usr/bin:/bin:/run/current-system/sw/bin', LC_ALL: 'C' };

async function run(program: string, args: string[], signal?: AbortSignal): Promise<Buffer> {
  const options = { env, signal, encoding: 'buffer', maxBuffer: Infinity } as const;
  return (await promisify(execFile)(program, args, options)).stdout;
}

function inPortions(paths: string[]): string[][] {
  return Array.from({ length: Math.ceil(paths.length / PATHS_PER_COMMAND) }, (_, at) =>
    paths.slice(at * PATHS_PER_COMMAND, (at + 1) * PATHS_PER_COMMAND),
  );
}

let cloning: Promise<string[]> | undefined;

/** What has `cp` share a file's blocks until one side writes them, where the disk can. */
function cloneOptions(): Promise<string[]> {
  if (process.platform === 'darwin') return Promise.resolve(['-c']);
  const gnu = ['--reflink=auto', '--no-preserve=ownership'];
  return (cloning ??= run('cp', [...gnu, '--version']).then(
    () => gnu,
    () => [],
  ));
}

/** Links are copied as links. Paths are absolute. */
export async function copyInto(folder: string, paths: string[], signal: AbortSignal): Promise<void> {
  for (const some of inPortions(paths))
    await run('cp', ['-RPp', ...(await cloneOptions()), ...some, folder], signal);
}

export async function removeFolder(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  await run('rm', ['-rf', folder]).catch(async () => {
    // Go makes its modules read-only, and a process that was ended a moment ago may still have written.
    await run('chmod', ['-R', 'u+rwX', folder]).catch(() => undefined);
    await run('rm', ['-rf', folder]);
  });
}

/** What passes `tests` among these absolute paths and in them. It follows no link. */
export async function find(paths: string[], tests: string[], signal?: AbortSignal): Promise<string[]> {
  const found: string[][] = [];
  for (const some of inPortions(paths))
    found.push(diffs.namesIn(await run('find', [...some, ...tests], signal)));
  return found.flat().map(diffs.readable);
}
