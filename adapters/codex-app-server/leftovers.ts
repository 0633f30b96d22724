import { readFileSync } from 'node:fs';
import { readdir, readFile, rmdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Marks a Codex process and, by inheritance, all that it starts. Only Linux lets the router look for it. */
export const TAG_VARIABLE = 'A2A_ROUTER_CODEX';

const IS_LINUX = process.platform === 'linux';
const ROUND_MS = 20;
const ROUNDS = 50;

/** The sandbox removes its mount points from the workspace only if it is asked to end, and not killed. */
const POLITE_ROUNDS = 15;

const MOUNT_POINTS = ['.git', '.codex', '.agents', '.aws'];

interface Tagged {
  pid: number;
  parent: number;
  /** In hundredths of a second since boot. */
  started: number;
  tag: string;
  /** Codex gives each command the id of its thread. */
  threadId: string | undefined;
}

export function kill(pid: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}

/** Now, on the clock of process start times. */
export function processClock(): number {
  return IS_LINUX ? Math.round(parseFloat(readFileSync('/proc/uptime', 'latin1')) * 100) : 0;
}

async function taggedProcesses(): Promise<Tagged[]> {
  const tagged: Tagged[] = [];
  for (const pid of IS_LINUX ? (await readdir('/proc')).map(Number).filter(Number.isInteger) : []) {
    const read = (file: string): Promise<string> =>
      readFile(`/proc/${pid}/${file}`, 'latin1').catch(() => '');
    const variables = (await read('environ')).split('\0');
    const valueOf = (name: string): string | undefined =>
      variables.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
    const tag = valueOf(TAG_VARIABLE);
    if (tag === undefined || pid === process.pid) continue;
    const fields = (await read('stat')).replace(/^.*\) /s, '').split(' ');
    tagged.push({
      pid,
      parent: Number(fields[1]),
      started: Number(fields[19]),
      tag,
      threadId: valueOf('CODEX_THREAD_ID'),
    });
  }
  return tagged;
}

async function end(choose: (all: Tagged[]) => Tagged[]): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    const chosen = choose(await taggedProcesses());
    if (chosen.length === 0) return;
    for (const { pid } of chosen) kill(pid, round < POLITE_ROUNDS ? 'SIGTERM' : 'SIGKILL');
    await sleep(ROUND_MS);
  }
}

/** Ends what is left of each Codex process whose tag matches. An unsandboxed command outlives a Codex that is killed. */
export function endLeftovers(matches: (tag: string) => boolean): Promise<void> {
  return end((all) => all.filter(({ tag }) => matches(tag)));
}

/**
 * Ends the commands that a thread has started `since`. Codex loses track of one that is interrupted while it
 * starts, and of any that detaches itself. What an older command has started since is that command's.
 */
export function endCommands(tag: string, threadId: string, since: number): Promise<void> {
  return end((all) => {
    const commands = new Map(
      all.filter((one) => one.tag === tag && one.threadId === threadId).map((one) => [one.pid, one]),
    );
    const isNew = (one: Tagged | undefined): boolean =>
      !one || (one.started >= since && isNew(commands.get(one.parent)));
    return [...commands.values()].filter(isNew);
  });
}

/**
 * The Linux sandbox makes these folders to mount over, and leaves them if it is ended while it starts. Removing one
 * would lift the mount of a sandbox that is running, so nothing is done while any command of Codex's runs.
 */
export async function removeMountPoints(tag: string, workspace: string, sinceMs: number): Promise<void> {
  if (!IS_LINUX || (await taggedProcesses()).some((one) => one.tag === tag && one.threadId !== undefined))
    return;
  for (const folder of MOUNT_POINTS.map((name) => join(workspace, name))) {
    const made = await stat(folder).catch(() => undefined);
    // `rmdir` fails, as it should, on a folder that holds anything.
    if (made && made.ctimeMs >= sinceMs) await rmdir(folder).catch(() => undefined);
  }
}
