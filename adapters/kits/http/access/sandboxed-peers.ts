/** A sandboxed agent runs as the owner's OS user, and may have the network. It must not pass for the owner. */
import { readdirSync, readlinkSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { runningProcesses, sandboxesAmong } from '../../agent/processes/leftovers.js';
import type { Peer } from './socket-table.js';

export interface Survey {
  /** The parent of each process, the newest first. */
  parents: Map<number, number>;
  /** The processes under which this user's routers run agents in sandboxes. */
  sandboxes: Set<number>;
  /** By process, its open files that have not been looked at yet, the newest last, and what the others are. */
  files: Map<number, { unread: string[]; found: Set<string | undefined> }>;
}

let nextSurvey: Promise<Survey> | undefined;
/** A client mostly calls again. */
let lastHolder = process.pid;

/** One look at the machine's processes serves all that ask for it in the same turn of the event loop. */
export function surveyProcesses(): Promise<Survey> {
  return (nextSurvey ??= nextTurn().then(async () => {
    nextSurvey = undefined;
    const running = runningProcesses().sort((a, b) => b.started - a.started);
    return {
      files: new Map(),
      parents: new Map(running.map(({ pid, parent }) => [pid, parent])),
      sandboxes: new Set((await sandboxesAmong(running)).map(({ pid }) => pid)),
    };
  }));
}

/** Nothing, if the process has ended, has closed the file, or is another user's. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const linkOf = (pid: number, path: string): string | undefined =>
  orNothing(() => readlinkSync(`/proc/${pid}/${path}`));

/** Each file is looked at once for all connections of a survey, since one client may open thousands at a time. */
function holds(pid: number, { inode }: Peer, survey: Survey): boolean {
  const list = (): string[] =>
    (orNothing(() => readdirSync(`/proc/${pid}/fd`)) ?? []).sort((a, b) => Number(a) - Number(b));
  const files = survey.files.get(pid) ?? { unread: list(), found: new Set() };
  survey.files.set(pid, files);
  const socket = `socket:[${inode}]`;
  while (!files.found.has(socket) && files.unread.length > 0)
    files.found.add(linkOf(pid, `fd/${files.unread.pop() ?? ''}`));
  return files.found.has(socket);
}

/** A sandbox has process ids of its own. So has a container, which is told from one by its ancestors. */
function isOutside(pid: number, survey: Survey): boolean {
  const parent = survey.parents.get(pid);
  if (survey.sandboxes.has(pid)) return false;
  if (pid === 1 || linkOf(pid, 'ns/pid') === linkOf(process.pid, 'ns/pid')) return true;
  return parent !== undefined && isOutside(parent, survey);
}

/** Whether the socket may be an agent's. One could hide that it holds it, so the proof is that another process does. */
export function mayBeSandboxed(peer: Peer, survey: Survey): boolean {
  if (survey.sandboxes.size === 0) return false;
  const holder = [lastHolder, ...survey.parents.keys(), process.pid].find((pid) => holds(pid, peer, survey));
  if (holder === undefined || !isOutside(holder, survey)) return true;
  lastHolder = holder;
  return false;
}
