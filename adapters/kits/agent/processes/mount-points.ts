/**
 * An agent's Linux sandbox makes empty folders in the workspace to mount over, and removes them when it ends. If it is
 * killed, as at an interrupt, they stay for good: later sandboxes take them for the owner's.
 * So the router notes which were missing before a turn, on disk in case it is killed too, and removes them afterwards.
 */
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../../../core/index.js';
import { registered } from '../registry.js';
import { procFile, runningProcesses } from './leftovers.js';

const NAMES = ['.git', '.codex', '.agents', '.aws'];
const SANDBOX = /^(bwrap|codex-linux-san)$/;

/** How long to wait for a sandbox that is on its way out. */
const ROUNDS = 50;
const ROUND_MS = 20;

interface Note {
  workspace: string;
  /** The folders that are not the owner's. */
  names: string[];
  /** The router's process, while it has a turn there. */
  pid?: number;
}

/** How many turns work in the workspace of each note. The last of them tidies up. */
const turns = new Map<string, number>();

const notesOf = ({ stateDir }: Pick<Host, 'stateDir'>): string => join(stateDir, 'mount-points');

function noteIn(file: string): Note | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8')) as Note;
  } catch {
    // There is none, or a crash has cut it short.
    return undefined;
  }
}

function isEmptyFolder(path: string): boolean {
  try {
    return readdirSync(path).length === 0;
  } catch {
    return false;
  }
}

/** Removing a mount point lifts its mount, and would let a running command write there. Any agent's sandbox counts. */
function hasSandbox(workspace: string): boolean {
  const mentions = [`\0${workspace}\0`, join(workspace, '.git')];
  return runningProcesses()
    .filter(({ name }) => SANDBOX.test(name))
    .map(({ pid }) => procFile(pid, 'cmdline'))
    .some((command) => mentions.some((mention) => command.includes(mention)));
}

/** Another router's turn may start a sandbox at any moment, which would fail over a mount point that vanishes. */
function hasOthersTurn(file: string): boolean {
  return registered('routers').some((router) => {
    const pid = noteIn(join(notesOf(router), basename(file)))?.pid;
    return pid !== undefined && pid !== process.pid && procFile(pid, 'stat') !== '';
  });
}

/** Returns false if it has to wait for a sandbox. It is synchronous, so that no turn begins between check and removal. */
function sweep(file: string): boolean {
  if (turns.has(file)) return true;
  const { workspace = '', names = [] } = noteIn(file) ?? {};
  const folders = names.map((name) => join(workspace, name)).filter(isEmptyFolder);
  if (folders.length > 0 && hasSandbox(workspace)) return false;
  if (folders.length > 0 && hasOthersTurn(file)) return true;
  for (const folder of folders) {
    try {
      rmdirSync(folder);
    } catch {
      // It has just been removed or filled.
    }
  }
  rmSync(file, { force: true });
  return true;
}

/** A note that outlasts the wait is left to the next turn in its workspace, or to the next start. */
async function sweepSoon(file: string): Promise<void> {
  for (let round = 0; round < ROUNDS && !sweep(file); round++) await sleep(ROUND_MS);
}

function markIdle(file: string): void {
  turns.delete(file);
  try {
    writeFileSync(file, JSON.stringify({ ...noteIn(file), pid: undefined }), { mode: 0o600 });
  } catch {
    // A full disk must not fail a turn that has done its work.
  }
}

/**
 * Has a sandbox's empty mount points removed from the workspace: the usual ones, and those named in `more`.
 * Call it before a turn, and what it returns after.
 */
export function watchMountPoints(host: Host, workspace: string, more: string[] = []): () => Promise<void> {
  if (process.platform !== 'linux') return () => Promise.resolve();
  const file = join(notesOf(host), `${createHash('sha256').update(workspace).digest('hex')}.json`);
  const noted = noteIn(file)?.names ?? [];
  const missing = [...NAMES, ...more].filter((name) => !existsSync(join(workspace, name)));
  const names = [...new Set([...noted, ...missing])];
  mkdirSync(notesOf(host), { recursive: true, mode: 0o700 });
  writeFileSync(file, JSON.stringify({ workspace, names, pid: process.pid } satisfies Note), { mode: 0o600 });
  turns.set(file, (turns.get(file) ?? 0) + 1);
  return () => {
    const others = (turns.get(file) ?? 1) - 1;
    if (others > 0) turns.set(file, others);
    else markIdle(file);
    return sweepSoon(file);
  };
}

/** Removes what the turns of a router that was killed have left. Call it once their processes have ended. */
export async function removeLeftMountPoints(host: Host): Promise<void> {
  const folder = notesOf(host);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  await Promise.all(names.map((name) => sweepSoon(join(folder, name))));
}
