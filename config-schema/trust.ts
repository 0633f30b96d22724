import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ConfigError, messageOf, RouterError } from '../core/control/index.js';
import { noteFor, register } from '../adapters/kits/agent/registry.js';
import { writableFolderOfCode, writableFolderOver } from '../adapters/kits/agent/writable-folders.js';

export function untrusted(file: string, reason: string, fix = 'If you trust it, name it with --config.') {
  return new RouterError('UNTRUSTED_CONFIG', `${file} was not run: ${reason}. ${fix}`);
}

/** For a config that nobody has just named. JSON and YAML count too: they can name a module or a program. */
export function assertNotPlanted(file: string, fix?: string): void {
  const folder = writableFolderOfCode(file);
  if (folder) throw untrusted(file, `an agent has been allowed to write ${folder}`, fix);
}

/** The same, for a local module of a config that is reloaded. */
export function assertModuleNotPlanted(path: string, fix: string): void {
  const folder = writableFolderOver(path);
  if (folder === undefined) return;
  const message = `The config imports ${path}, and an agent has been allowed to write ${folder}. ${fix}`;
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
