import { readdirSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { errors } from '../../../../core/index.js';

/** Marks an agent's process and, by inheritance, all that it starts. Only Linux lets the router look for it. */
export const TAG_VARIABLE = 'A2A_ROUTER_PROCESS_TAG';
/** What a killed router of version 0.1 has left running has this mark. */
const FORMER_TAG_VARIABLE = 'A2A_ROUTER_CODEX';

const isLinux = (): boolean => process.platform === 'linux';
const ROUND_MS = 20;
const ROUNDS = 50;

/** For this many rounds a process is asked to end, so that it can tidy up. Then it is killed. */
const POLITE_ROUNDS = 15;

const reading = pLimit(16);

export interface Running {
  pid: number;
  /** The first 15 characters of its program's name. */
  name: string;
  parent: number;
  session: number;
  /** In hundredths of a second since boot. */
  started: number;
}

export interface Tagged extends Running {
  tag: string;
  /** The value of one of its environment variables. */
  variable(name: string): string | undefined;
}

/** Signals a process, or with a negative id a group, unless it has ended. */
export function kill(pid: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}

/** Now, on the clock of process start times. */
export function processClock(): number {
  return isLinux() ? Math.round(parseFloat(readFileSync('/proc/uptime', 'latin1')) * 100) : 0;
}

/** A file of a process, which is empty if that has ended or is another user's. */
export function procFile(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** The ids of the machine's other processes. Listing them costs far less than reading each. */
export function processIds(): number[] {
  return (isLinux() ? readdirSync('/proc') : [])
    .map(Number)
    .filter((pid) => Number.isInteger(pid) && pid !== process.pid);
}

export function runningProcesses(ids = processIds()): Running[] {
  return ids.flatMap((pid) => {
    const stat = procFile(pid, 'stat');
    const [, name, rest] = /\((.*)\) (.*)/s.exec(stat) ?? [];
    if (name === undefined || rest === undefined) return [];
    const fields = rest.split(' ');
    return { pid, name, parent: Number(fields[1]), session: Number(fields[3]), started: Number(fields[19]) };
  });
}

async function withTag(running: Running): Promise<Tagged | undefined> {
  const variables = (await readFile(`/proc/${running.pid}/environ`, 'latin1').catch(() => '')).split('\0');
  const variable = (name: string): string | undefined =>
    variables.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
  const tag = variable(TAG_VARIABLE) ?? variable(FORMER_TAG_VARIABLE);
  return tag === undefined ? undefined : { ...running, tag, variable };
}

/** Those of these processes that are the root of an agent's sandbox. Nothing within it can change or leave its root. */
export async function sandboxesAmong(running: Running[]): Promise<Tagged[]> {
  const wrappers = running.filter(({ name }) => name === 'bwrap');
  return (await reading.map(wrappers, withTag)).filter((one) => one !== undefined);
}

/** The tagged processes that have started `since`, of all or of those with these ids. */
export async function taggedProcesses(since: number, ids?: number[]): Promise<Tagged[]> {
  const recent = runningProcesses(ids).filter(({ started }) => started >= since);
  return (await reading.map(recent, withTag)).filter((one) => one !== undefined);
}

/** Ends the tagged processes that have started `since` and match. Resolves with whether all that it has found are gone. */
export async function endProcesses(since: number, matches: (one: Tagged) => boolean): Promise<boolean> {
  for (let round = 0; round < ROUNDS; round++) {
    const chosen = (await taggedProcesses(since)).filter(matches);
    if (chosen.length === 0) return true;
    for (const { pid } of chosen) kill(pid, round < POLITE_ROUNDS ? 'SIGTERM' : 'SIGKILL');
    await sleep(ROUND_MS);
  }
  return false;
}

/** Ends the agent that has this tag, and all that it has started. Resolves with whether it has seen that none is left. */
export async function endTagged(tag: string): Promise<boolean> {
  return isLinux() && endProcesses(0, (one) => one.tag === tag);
}

/** The same for a backend's `cancel`, whose return says that the work has stopped. Throws `STOP_UNCONFIRMED` if that was not seen. */
export async function endLeftovers(tag: string | undefined): Promise<void> {
  if (tag !== undefined && !(await endTagged(tag))) throw errors.stopUnconfirmed();
}
