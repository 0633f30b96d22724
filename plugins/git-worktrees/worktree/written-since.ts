import { existsSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { find } from './system-tools.js';

const markIn = (gitDir: string): string => join(gitDir, 'ready');

async function timeOfDisk(file: string): Promise<bigint> {
  await writeFile(file, 'now');
  return (await stat(file, { bigint: true })).mtimeNs;
}

/** Notes the time. A disk's clock moves in steps, so this waits until whatever is written next is later. */
export async function markReady(gitDir: string): Promise<void> {
  const marked = await timeOfDisk(markIn(gitDir));
  while ((await timeOfDisk(join(gitDir, 'clock'))) === marked) await sleep(1);
}

/** Whether a file among these paths or in them has been written since. Sandboxes leave folders, which do not count. */
export async function isAnyWritten(gitDir: string, paths: string[]): Promise<boolean> {
  const since = existsSync(markIn(gitDir)) ? ['-cnewer', markIn(gitDir)] : [];
  return find(paths, ['!', '-type', 'd', ...since, '-print0']).then(
    (found) => found.length > 0,
    // What cannot be read may be work.
    () => true,
  );
}
