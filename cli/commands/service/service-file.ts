import { hash } from 'node:crypto';
import { cpSync, lstatSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { userStateFolder } from '../../../adapters/kits/agent/registry.js';
import { messageOf, RouterError } from '../../../core/control/index.js';
import type { ServiceManager } from './service-manager.js';

const SIGNATURE = 'Written by a2a-router service install, with the checksum';

/** `foreign` is a link, or a file that a2a-router has not written. */
export type FileState = 'missing' | 'written' | 'edited' | 'foreign';

/** The unit or the plist. Its last line holds the checksum of the others, which tells a user's edit. */
export class ServiceFile {
  private readonly path: string;

  constructor(private readonly manager: ServiceManager) {
    this.path = manager.file;
  }

  get state(): FileState {
    const stats = lstatSync(this.path, { throwIfNoEntry: false });
    if (!stats) return 'missing';
    const text = stats.isFile() ? readFileSync(this.path, 'utf8') : '';
    if (!text.includes(SIGNATURE)) return 'foreign';
    return text === this.signed(text.replace(/[^\n]*\n$/, '')) ? 'written' : 'edited';
  }

  /** Throws if the file is the user's work, unless `force` is given. */
  assertMayChange(force: boolean): void {
    const { state } = this;
    if (force || state === 'missing' || state === 'written') return;
    const what = state === 'edited' ? 'has been edited' : 'is a link, or was not written by a2a-router';
    throw new RouterError(
      'SERVICE_EDITED',
      `${this.path} ${what}, so it was left as it is. Add --force, which keeps a copy.`,
    );
  }

  /** Whether it holds this text already. */
  holds(text: string): boolean {
    return this.state === 'written' && readFileSync(this.path, 'utf8') === this.signed(text);
  }

  /** Returns where the user's own file has been kept, if there was one. */
  write(text: string): string | undefined {
    return this.change(() => {
      mkdirSync(dirname(this.path), { recursive: true });
      writeFileAtomic.sync(this.path, this.signed(text), { mode: 0o644 });
    });
  }

  /** The same. */
  remove(): string | undefined {
    return this.change(() => {
      for (const path of [...this.manager.links, this.path]) rmSync(path, { force: true });
    });
  }

  private change(step: () => void): string | undefined {
    try {
      const kept = ['edited', 'foreign'].includes(this.state) ? this.moveAway() : undefined;
      step();
      return kept;
    } catch (error) {
      throw new RouterError('NOT_WRITTEN', `${this.path} could not be changed: ${messageOf(error)}`);
    }
  }

  private moveAway(): string {
    const copy = join(userStateFolder(), 'replaced', `${Date.now()}-${basename(this.path)}`);
    // A unit that the user has written may hold tokens.
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    cpSync(this.path, copy);
    rmSync(this.path);
    return copy;
  }

  private signed(text: string): string {
    return `${text}${this.manager.comment(`${SIGNATURE} ${hash('sha256', text).slice(0, 16)}`)}\n`;
  }
}
