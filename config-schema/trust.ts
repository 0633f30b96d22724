import { hash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { ConfigError, messageOf, RouterError } from '../core/control/index.js';
import { isRegistered, noteFor, register } from '../adapters/kits/agent/registry.js';

/** The folders of a router's state that agents and callers fill. */
const FILLED_BY_OTHERS = ['worktrees', 'files'];

/** The path, the folders above it, and the same for what each link among them points to. */
function stepsTo(path: string, steps = new Set<string>()): Set<string> {
  if (steps.has(path)) return steps;
  stepsTo(dirname(path), steps.add(path));
  if (existsSync(path) && lstatSync(path).isSymbolicLink())
    stepsTo(resolve(realpathSync(dirname(path)), readlinkSync(path)), steps);
  return steps;
}

/** The folder through which an agent of one of this user's routers could have put something at `path`, if any. */
export function writableFolderOver(path: string): string | undefined {
  const steps = [...stepsTo(path, stepsTo(existsSync(path) ? realpathSync(path) : path))];
  return steps.find(
    (folder) =>
      isRegistered('writable', folder) ||
      (FILLED_BY_OTHERS.includes(basename(folder)) && isRegistered('routers', dirname(folder))),
  );
}

/** Every sandbox that writes may also write the temp folder. Folders in it are often the owner's own. */
export function writableFolderOfConfig(file: string): string | undefined {
  const isTemp = (temp: string): boolean => existsSync(temp) && realpathSync(temp) === dirname(file);
  return writableFolderOver(file) ?? [tmpdir(), '/tmp'].find(isTemp);
}

export function untrusted(file: string, reason: string, fix = 'If you trust it, name it with --config.') {
  return new RouterError('UNTRUSTED_CONFIG', `${file} was not run: ${reason}. ${fix}`);
}

/** For a config that nobody has just named. JSON and YAML count too: they can name a module or a program. */
export function assertNotPlanted(file: string, fix?: string): void {
  const folder = writableFolderOfConfig(file);
  if (folder) throw untrusted(file, `an agent has been allowed to write ${folder}`, fix);
}

/** For a local module that a running router's config has come to import. */
export function assertModuleNotPlanted(path: string): void {
  const folder = writableFolderOver(path);
  if (folder === undefined) return;
  const message = `The config imports ${path}, and an agent has been allowed to write ${folder}. Move it out of there.`;
  throw new RouterError('UNTRUSTED_CONFIG', message);
}

/** Throws unless the owner agrees, or has agreed before to this very text. */
export async function assertAgreed(file: string, agrees: () => Promise<boolean>): Promise<void> {
  let text: Buffer;
  try {
    text = readFileSync(file);
  } catch (error) {
    throw new ConfigError([{ path: '', message: messageOf(error) }], file);
  }
  const note = { file, hash: hash('sha256', text) };
  if (noteFor('trusted', file)?.hash === note.hash) return;
  if (!(await agrees())) throw untrusted(file, 'you have not agreed to it');
  register('trusted', file, note);
}
