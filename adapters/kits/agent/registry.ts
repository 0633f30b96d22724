import { hash, randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { messageOf, RouterError } from '../../../core/api/errors.js';
import { isRecord } from '../../../core/model/json.js';

/** What this user's routers note for each other and for commands. Paths are absolute. */
export interface Registry {
  /** A router that has been started. */
  routers: { stateDir: string; configFile?: string };
  /** A folder that an agent has been allowed to write. */
  writable: { folder: string };
  backups: { file: string };
  /** A folder in which an agent keeps its conversations. */
  agentHomes: { folder: string };
  /** Where a config file's router was last started, and the hash of the settings then. */
  configs: { stateDir: string; hash: string };
  /** A config file that the owner has agreed to run, and the hash of its text then. */
  trusted: { file: string; hash: string };
}

type Kind = keyof Registry;

/** The field that holds the path without which a note is stale. */
const SUBJECTS: { [K in Kind]: keyof Registry[K] & string } = {
  routers: 'stateDir',
  writable: 'folder',
  backups: 'file',
  agentHomes: 'folder',
  configs: 'stateDir',
  trusted: 'file',
};

/** A workspace may be gone for a moment while its agent is served, as when it is cloned afresh. */
const WRITABLE_KEPT_MS = 30 * 24 * 60 * 60 * 1000;

interface Stored<K extends Kind> {
  note: Registry[K];
  subject: string;
  /** The file system that the subject was on. */
  device: unknown;
}

/** The XDG specification has relative values ignored. */
export function xdgFolder(variable: string, fallback: string): string {
  const base = process.env[variable];
  return join(base && isAbsolute(base) ? base : join(homedir(), fallback), 'a2a-router');
}

export function userStateFolder(): string {
  return xdgFolder('XDG_STATE_HOME', '.local/state');
}

export function registryFolder(): string {
  return join(userStateFolder(), 'registry');
}

/** The path with links to folders resolved. A link to a file stays itself, so it cannot borrow that file's note. */
function canonical(path: string): string {
  if (existsSync(`${path}/.`)) return realpathSync.native(path);
  return dirname(path) === path ? path : join(canonical(dirname(path)), basename(path));
}

function fileOf(kind: Kind, path: string): string {
  return join(registryFolder(), kind, `${hash('sha256', canonical(path))}.json`);
}

function filesOf(kind: Kind): string[] {
  const folder = join(registryFolder(), kind);
  try {
    return readdirSync(folder).flatMap((name) => (name.endsWith('.json') ? join(folder, name) : []));
  } catch {
    return [];
  }
}

/** `undefined` if the file is gone or damaged. */
function read<K extends Kind>(kind: K, file: string): Stored<K> | undefined {
  try {
    const stored: unknown = JSON.parse(readFileSync(file, 'utf8'));
    if (!isRecord(stored)) return undefined;
    const { device, ...note } = stored;
    const subject = note[SUBJECTS[kind]];
    const isWhole =
      typeof subject === 'string' && Object.values(note).every((one) => typeof one === 'string');
    return isWhole && isAbsolute(subject) ? { note: note as Registry[K], subject, device } : undefined;
  } catch {
    return undefined;
  }
}

function deviceOf(path: string): number {
  return existsSync(path) || dirname(path) === path ? statSync(path).dev : deviceOf(dirname(path));
}

function isStale(kind: Kind, file: string): boolean {
  const stored = read(kind, file);
  // A path on a disk that is not mounted will come back.
  const isGone = stored && !existsSync(stored.subject) && deviceOf(stored.subject) === stored.device;
  if (kind !== 'writable') return isGone ?? true;
  const notedAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return isGone === true && Date.now() - notedAt > WRITABLE_KEPT_MS;
}

function write<K extends Kind>(kind: K, file: string, note: Registry[K]): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  for (const other of filesOf(kind))
    if (isStale(kind, other)) rmSync(other, { force: true, recursive: true });
  const text = JSON.stringify({ ...note, device: deviceOf(String(note[SUBJECTS[kind]])) });
  const draft = join(dirname(file), randomUUID());
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

/**
 * Adds or replaces the note for a path, and drops stale ones. Each is a file, so routers need no lock between them.
 * It throws only if a writable folder would go unnoted, since a config planted there could then be run.
 */
export function register<K extends Kind>(kind: K, path: string, note: Registry[K]): void {
  try {
    write(kind, fileOf(kind, path), note);
  } catch (error) {
    if (isRegistered(kind, path) && kind !== 'configs') return;
    const fix = `Let this process write ${registryFolder()} (${messageOf(error)}).`;
    if (kind === 'writable')
      throw new RouterError('REGISTRY_UNWRITABLE', `That an agent may write ${path} was not noted. ${fix}`);
    process.emitWarning(`Other routers and commands will not know of ${path}. ${fix}`);
  }
}

/** A damaged note counts too: its name alone says which path it is for. */
export function isRegistered(kind: Kind, path: string): boolean {
  return existsSync(fileOf(kind, path));
}

export function noteFor<K extends Kind>(kind: K, path: string): Registry[K] | undefined {
  return read(kind, fileOf(kind, path))?.note;
}

/** Every note that can be read. Its path may have gone since. */
export function registered<K extends Kind>(kind: K): Registry[K][] {
  return filesOf(kind).flatMap((file) => read(kind, file)?.note ?? []);
}
