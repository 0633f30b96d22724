import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

/** Marks a Codex process and, by inheritance, all that it starts. */
export const TAG_VARIABLE = 'A2A_ROUTER_CODEX';

const ROUNDS = 50;
const ROUND_MS = 20;

export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

/** Only Linux shows the environments of processes. */
async function taggedProcesses(tag: string): Promise<number[]> {
  if (process.platform !== 'linux') return [];
  const tagged: number[] = [];
  for (const pid of (await readdir('/proc')).map(Number).filter(Number.isInteger)) {
    const environment = await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '');
    if (pid !== process.pid && environment.includes(`${TAG_VARIABLE}=${tag}\0`)) tagged.push(pid);
  }
  return tagged;
}

/** Ends what is left of the Codex process with this tag. An unsandboxed command outlives a Codex that is killed. */
export async function endLeftovers(tag: string): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    const pids = await taggedProcesses(tag);
    if (pids.length === 0) return;
    pids.forEach(kill);
    await sleep(ROUND_MS);
  }
}
