import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isRecord } from '../../../../core/control/index.js';
import { userStateFolder } from '../registry.js';

const MANIFEST = '.a2a-router.json';

/**
 * What a folder holds, against what would be installed: nothing, just that, another version of it, a copy that has
 * been edited, or something that no installer of the router's has written.
 */
export type InstallState = 'missing' | 'current' | 'outdated' | 'edited' | 'foreign';

const hashOf = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

/** A folder that an installer fills. Its manifest has the hash of each file that was written. */
export class Installation {
  readonly state: InstallState;
  private readonly written: Record<string, unknown> | undefined;

  constructor(
    readonly folder: string,
    private readonly files: Map<string, Buffer>,
  ) {
    this.written = this.manifest();
    this.state = this.inspect();
  }

  /** Other files in the folder stay. If any that it did not write would be lost, returns where the folder is kept. */
  write(): string | undefined {
    const { folder, files, state } = this;
    if (state === 'current') return undefined;
    const kept = state === 'edited' || state === 'foreign' ? this.keepCopy() : undefined;
    mkdirSync(dirname(folder), { recursive: true });

    // The new folder is made beside the old, so that a failure leaves nothing half installed.
    const staging = mkdtempSync(`${folder}.new-`);
    try {
      const next = join(staging, 'next');
      if (state === 'outdated' || state === 'edited')
        cpSync(folder, next, { recursive: true, verbatimSymlinks: true });
      for (const name of [...Object.keys(this.written ?? {}), ...files.keys()].filter(
        (name) => !name.includes('..'),
      ))
        rmSync(join(next, name), { force: true, recursive: true });
      const hashes = Object.fromEntries([...files].map(([name, bytes]) => [name, hashOf(bytes)]));
      for (const [name, bytes] of [
        ...files,
        [MANIFEST, JSON.stringify({ files: hashes }, null, 2)] as const,
      ]) {
        mkdirSync(dirname(join(next, name)), { recursive: true });
        writeFileSync(join(next, name), bytes);
      }
      if (existsSync(folder)) renameSync(folder, join(staging, 'old'));
      renameSync(next, folder);
    } finally {
      rmSync(staging, { recursive: true, force: true });
    }
    return kept;
  }

  private keepCopy(): string {
    const shelf = join(userStateFolder(), 'replaced');
    mkdirSync(shelf, { recursive: true, mode: 0o700 });
    const copy = mkdtempSync(join(shelf, `${basename(this.folder)}-`));
    cpSync(this.folder, copy, { recursive: true, verbatimSymlinks: true });
    return copy;
  }

  private manifest(): Record<string, unknown> | undefined {
    try {
      const { files } = JSON.parse(readFileSync(join(this.folder, MANIFEST), 'utf8')) as { files?: unknown };
      return isRecord(files) ? files : undefined;
    } catch {
      return undefined;
    }
  }

  private inspect(): InstallState {
    const { folder, files, written } = this;
    const found = lstatSync(folder, { throwIfNoEntry: false });
    if (!found || (found.isDirectory() && readdirSync(folder).length === 0)) return 'missing';
    const entries = found.isDirectory() && readdirSync(folder, { recursive: true, withFileTypes: true });
    if (!written || !entries || entries.some((entry) => entry.isSymbolicLink())) return 'foreign';

    const present = (name: string): string | undefined => {
      const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
      return stats && (stats.isFile() ? hashOf(readFileSync(join(folder, name))) : 'no file');
    };
    if ([...files].every(([name, bytes]) => present(name) === hashOf(bytes))) return 'current';
    const isEdited = (name: string): boolean => (present(name) ?? written[name]) !== written[name];
    return [...Object.keys(written), ...files.keys()].some(isEdited) ? 'edited' : 'outdated';
  }
}
