import { hash, randomUUID } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { chmod, readdir, rm } from 'node:fs/promises';
import { dirname, extname, join } from 'node:path';
import type { Host } from '../../../../core/index.js';
import { watchMountPoints } from '../processes/mount-points.js';
import {
  ALWAYS_PROTECTED,
  type AgentHome,
  type Confinement,
  neededPaths,
  pathRules,
  type PathRules,
} from './confinement.js';
import { isWithin, realPaths } from './file-rules.js';
import { registerAgentHome } from './guarded-paths.js';
import { sandboxCommand, type SandboxCommand } from './sandbox-command.js';

/** Begins the names of this process's temp folders. */
const RUN = randomUUID().slice(0, 8);

/** In the state folder, where no other agent can read them. */
const tempFoldersOf = ({ stateDir }: Host): string => join(stateDir, 'temp');

const isFileName = (path: string): boolean => extname(path) !== '' || path.endsWith('.env');

/** Only root can empty a read-only folder, as Go makes for its modules. Links are not followed. */
async function makeRemovable(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await makeRemovable(join(folder, entry.name));
}

async function remove(host: Host, folder: string): Promise<void> {
  try {
    // What this fails over is gone already, or is reported by the removal.
    await makeRemovable(folder).catch(() => undefined);
    await rm(folder, { recursive: true, force: true });
  } catch (err) {
    host.log.warn({ err, folder }, "an agent's folder could not be removed");
  }
}

/** Removes those of a router that was killed. */
export async function removeLeftTempFolders(host: Host): Promise<void> {
  const names = await readdir(tempFoldersOf(host)).catch(() => []);
  await Promise.all(
    names
      .filter((name) => !name.startsWith(RUN))
      .map((name) => remove(host, join(tempFoldersOf(host), name))),
  );
}

const nameFor = (path: string): string => hash('sha256', path).slice(0, 16);
const sessionsOf = ({ stateDir }: Host, workspace: string): string =>
  join(stateDir, 'sessions', nameFor(workspace));

/** Removes what sandboxed agents have kept of their sessions in this workspace. */
export function removeSessions(host: Host, workspace: string): Promise<void> {
  return remove(host, sessionsOf(host, workspace));
}

function makeSessionFolders(host: Host, { workspace, home }: Confinement): [folder: string, place: string][] {
  if (process.platform !== 'linux') return [];
  return realPaths(home?.sessions ?? []).map((place) => {
    const folder = join(sessionsOf(host, workspace), nameFor(place));
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return [folder, place];
  });
}

/** Only what exists can be made writable, or be kept from being written. */
function makeHome({ writable, readOnly = [] }: AgentHome): void {
  const guarded = readOnly.filter((path) => writable.some((folder) => isWithin(path, folder)));
  const folders = writable.filter((path) => !isFileName(path));
  for (const path of [...folders, ...guarded].filter((one) => !existsSync(one))) {
    mkdirSync(isFileName(path) ? dirname(path) : path, { recursive: true, mode: 0o700 });
    if (isFileName(path))
      writeFileSync(path, /\.jsonc?$/.test(path) ? '{}\n' : '', { flag: 'a', mode: 0o600 });
  }
  for (const folder of folders) registerAgentHome(folder);
}

/** The folders of the workspace that the process must not make. */
function mountPointsOf({ sandbox, protectedNames = [] }: Confinement): string[] {
  if (sandbox === 'read-only') return [];
  return [...ALWAYS_PROTECTED, ...protectedNames].filter((name) => !isFileName(name));
}

function missingMountPoints(confinement: Confinement): string[] {
  return mountPointsOf(confinement)
    .map((name) => join(confinement.workspace, name))
    .filter((path) => !existsSync(path));
}

const linkAt = (path: string): string | undefined =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;

/** Nothing can be mounted over a link, as a dotfile manager makes them. Returns what puts back those that were replaced. */
function watchLinks(host: Host, { writable, readOnly = [] }: AgentHome): () => void {
  const links = readOnly
    .filter((path) => writable.includes(dirname(path)))
    .map((path) => ({ path, target: linkAt(path) }));
  return () => {
    for (const { path, target } of links) {
      if (target === undefined || linkAt(path) === target) continue;
      const kept = `${path}.replaced-${String(Date.now())}`;
      try {
        if (lstatSync(path, { throwIfNoEntry: false })) renameSync(path, kept);
        symlinkSync(target, path);
        host.log.warn(
          { path, kept },
          "a link among the agent's settings was replaced while it ran, and has been put back",
        );
      } catch (err) {
        host.log.error(
          { err, path },
          "a link among the agent's settings was replaced while it ran. Check it",
        );
      }
    }
  };
}

/** A rule holds for the file that a path named when the sandbox was made, and not for one that has replaced it. */
function filesOf({ writable, readOnly, hidden }: PathRules): string[] {
  return [...writable, ...readOnly, ...hidden].map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    // A new file often gets the inode of the one that was just removed.
    return `${path} ${String(stats?.ino)} ${String(stats?.birthtimeMs)}`;
  });
}

/** The sandbox of one process, and what that needs on disk. */
export class ProcessSandbox {
  private readonly temp: string;
  private files = new Set<string>();
  private removeMountPoints: (() => Promise<void>) | undefined;
  private restoreLinks: (() => void) | undefined;
  private closed: Promise<unknown> | undefined;

  /** `env` is the environment of the process. */
  constructor(
    private readonly host: Host,
    private readonly confinement: Confinement,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    mkdirSync(tempFoldersOf(host), { recursive: true, mode: 0o700 });
    this.temp = mkdtempSync(join(tempFoldersOf(host), RUN));
  }

  /** The command that runs `words` in the sandbox. */
  wrap(words: string[]): Promise<SandboxCommand> {
    const { host, confinement } = this;
    const { home = { writable: [] } } = confinement;
    makeHome(home);
    this.restoreLinks = watchLinks(host, home);
    this.makeMountPoints();
    const rules = this.rules();
    this.files = new Set(filesOf(rules));
    return sandboxCommand(
      words,
      {
        ...rules,
        temp: this.temp,
        standIns: makeSessionFolders(host, confinement),
        needed: neededPaths(rules, confinement, [...words, ...Object.values(this.env)]),
      },
      confinement.network,
    );
  }

  get isOutdated(): boolean {
    // `git clean` and `git stash -u` remove empty folders, which lifts their mounts.
    if (missingMountPoints(this.confinement).length > 0) return true;
    return filesOf(this.rules()).some((file) => !this.files.has(file));
  }

  /** Call once the process is gone. */
  async close(): Promise<void> {
    if (!this.closed) this.restoreLinks?.();
    await (this.closed ??= Promise.all([this.removeMountPoints?.(), remove(this.host, this.temp)]));
  }

  /** Makes empty folders to mount over, which git does not show. `close` removes them, also if one could not be made. */
  private makeMountPoints(): void {
    const { host, confinement } = this;
    if (confinement.sandbox === 'read-only') return;
    this.removeMountPoints = watchMountPoints(host, confinement.workspace, mountPointsOf(confinement));
    for (const path of missingMountPoints(confinement)) mkdirSync(path, { recursive: true });
  }

  private rules(): PathRules {
    const { env, temp } = this;
    return pathRules(this.host, this.confinement, { env, temp });
  }
}
