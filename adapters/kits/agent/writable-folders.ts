import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { hasCode } from '../../../core/control/index.js';
import { isInside } from '../../../core/model/paths.js';
import { isRegistered } from './registry.js';

/** The folders of a router's state that agents and callers fill. */
const FILLED_BY_OTHERS = ['worktrees', 'files'];

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch (error) {
    // Any argument of a command is tried as a path.
    if (hasCode(error, 'ENOENT') || hasCode(error, 'ENAMETOOLONG')) return false;
    throw error;
  }
}

/** The path, the folders above it, and the same for what each link among them points to. */
function stepsTo(path: string, steps = new Set<string>()): Set<string> {
  if (steps.has(path)) return steps;
  stepsTo(dirname(path), steps.add(path));
  // An agent can make the file that a dangling link points to.
  if (existsSync(`${dirname(path)}/.`) && isLink(path))
    stepsTo(resolve(realpathSync(dirname(path)), readlinkSync(path)), steps);
  return steps;
}

/**
 * The folder through which an agent of one of this user's routers could have put something at `path`, if any.
 * `workspaces` count too, although no router may have been started on them yet.
 */
export function writableFolderOver(path: string, workspaces: string[] = []): string | undefined {
  const steps = [...stepsTo(path, stepsTo(existsSync(path) ? realpathSync(path) : path))];
  return (
    workspaces.find((workspace) => steps.some((step) => isInside(step, workspace))) ??
    steps.find(
      (folder) =>
        isRegistered('writable', folder) ||
        (FILLED_BY_OTHERS.includes(basename(folder)) && isRegistered('routers', dirname(folder))),
    )
  );
}

/**
 * The same for what is to be run outside a sandbox: a config, a program, or a folder of PATH. Every sandbox that writes
 * may also write the temp folder, so that counts, with the files in it. Folders in it are often the owner's own.
 */
export function writableFolderOfCode(path: string, workspaces: string[] = []): string | undefined {
  const real = existsSync(path) ? realpathSync(path) : path;
  const holders = existsSync(`${path}/.`) ? [real] : [dirname(path), dirname(real)];
  const isTemp = (temp: string): boolean =>
    existsSync(temp) && [temp, realpathSync(temp)].some((folder) => holders.includes(folder));
  return writableFolderOver(path, workspaces) ?? [tmpdir(), '/tmp'].find(isTemp);
}

declare module '../../../core/index.js' {
  interface BackendDescription {
    /** The program that it starts: a name on PATH, or a path. No service is installed if an agent can write that. */
    program?: string;
    /** Its agent is meant to outlive the router, so a service leaves it running. */
    isDetached?: boolean;
  }
}
