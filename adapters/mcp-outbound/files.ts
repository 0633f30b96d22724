import { constants } from 'node:fs';
import { type FileHandle, open, readlink, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { hasCode, type Host, type Part, RouterError } from '../../core/index.js';
import { fileRules, mediaTypeOf, resolvePath } from '../kits/agent/index.js';
import { fileErrors } from './errors.js';

/**
 * The router reads a chat's files outside the model's sandbox, and cannot ask what that allows. So it reads only what
 * every client lets its model read: the folder that it works in, less what the router's own sandboxes hide.
 */

const { isWithin, realPaths } = fileRules;

const SYSTEM_FOLDERS = ['/proc', '/sys', '/dev'];
/** Clients keep these from their models, or can be told to. */
const ENV_FILE = /^\.env(\.(?!example$|sample$|template$).*)?$/i;
/** macOS refuses a link at any step of the path with this flag. Node has no name for it. */
const O_NOFOLLOW_ANY = 0x20000000;
/** A named pipe would block the open. */
const OPEN_FLAGS =
  constants.O_RDONLY |
  constants.O_NONBLOCK |
  (process.platform === 'darwin' ? O_NOFOLLOW_ANY : constants.O_NOFOLLOW);

/** A worktree lies in its router's state, or in its agent's home. Whoever works in one may read it. */
function holdsWorktree(hidden: string, folder: string): boolean {
  return [hidden, join(hidden, 'worktrees'), join(hidden, 'worktree')].some(
    (parent) => /^worktrees?$/.test(basename(parent)) && isWithin(dirname(folder), parent),
  );
}

function hiddenFrom(folder: string, host: Host): string[] {
  const work = realPaths([
    ...fileRules.guardedPaths(host).hidden,
    ...fileRules.agentHomes(),
    ...fileRules.agentFolders(process.env),
  ]);
  return [
    ...SYSTEM_FOLDERS,
    ...realPaths(fileRules.withLinkedFiles(fileRules.credentialStores(process.env))),
    ...work.filter((hidden) => !holdsWorktree(hidden, folder)),
  ];
}

/** The model may swap a folder for a link between the check of a path and its opening. */
async function isAt(file: FileHandle, path: string): Promise<boolean> {
  return (
    (await (process.platform === 'linux' ? readlink(`/proc/self/fd/${file.fd}`) : realpath(path))) === path
  );
}

/** The file's bytes, or one more than `room` of them. `folder` is taken as it is: a link in its place leads outside. */
async function bytesOf(name: string, folder: string, hidden: string[], room: number): Promise<Buffer> {
  const path = await realpath(resolvePath(folder, name));
  if (!isWithin(path, folder)) throw fileErrors.outside(name, folder);
  if (hidden.some((one) => isWithin(path, one)) || [name, path].some((one) => ENV_FILE.test(basename(one))))
    throw fileErrors.hidden(name);

  const file = await open(path, OPEN_FLAGS);
  try {
    if (!(await isAt(file, path))) throw fileErrors.outside(name, folder);
    const stats = await file.stat();
    if (!stats.isFile()) throw fileErrors.unreadable(name, 'is not a plain file. Name each file by itself');
    if (stats.nlink > 1) throw fileErrors.hardLink(name);
    return await buffer(file.createReadStream({ end: room, autoClose: false }));
  } finally {
    await file.close();
  }
}

function explain(error: unknown, name: string, folder: string): RouterError {
  if (error instanceof RouterError) return error;
  // Whether a file exists elsewhere is not the model's to learn.
  if (!isWithin(resolvePath(folder, name), folder)) return fileErrors.outside(name, folder);
  const why = hasCode(error, 'ENOENT') ? `does not exist in ${folder}` : 'cannot be read';
  return fileErrors.unreadable(name, why);
}

/** The files that a model has named, as parts. `folder` is the real path of its client's working folder. */
export async function fileParts(
  names: string[],
  folder: string | undefined,
  host: Host,
  maxBytes: number,
): Promise<Part[]> {
  if (maxBytes === 0) throw fileErrors.notTaken('This router takes no files');
  if (folder === undefined) throw fileErrors.notTaken('Files are taken only through `a2a-router mcp`');
  if (realPaths([homedir()]).some((home) => isWithin(home, folder)))
    throw fileErrors.notTaken(
      `Files are taken only from a project's folder, and your client works in ${folder}`,
    );

  const hidden = hiddenFrom(folder, host);
  const parts: Part[] = [];
  let room = maxBytes;
  for (const name of names) {
    const bytes = await bytesOf(name, folder, hidden, room).catch((error: unknown) => {
      throw explain(error, name, folder);
    });
    room -= bytes.length;
    if (room < 0) throw fileErrors.tooLarge(name, maxBytes);
    parts.push({
      raw: bytes.toString('base64'),
      filename: basename(name),
      mediaType: mediaTypeOf(name, bytes),
    });
  }
  return parts;
}
