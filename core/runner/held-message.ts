import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Message } from '../model/wire.js';

const LARGE_BYTES = 64 * 1024;

/**
 * The message of a live turn. While the turn waits for an answer, a large one is kept in a file that has no name: it
 * can be read at any moment, which the store cannot, and is gone with the process.
 */
export class HeldMessage {
  private held: { message: Message } | { file: number; bytes: number };

  constructor(message: Message) {
    this.held = { message };
  }

  get(): Message {
    const { held } = this;
    if ('message' in held) return held.message;
    const json = Buffer.allocUnsafe(held.bytes);
    readSync(held.file, json, 0, held.bytes, 0);
    return JSON.parse(json.toString()) as Message;
  }

  /** Throws if the disk is full, and the message then stays in memory. */
  putAside(folder: string): void {
    if (!('message' in this.held)) return;
    const json = Buffer.from(JSON.stringify(this.held.message));
    if (json.length < LARGE_BYTES) return;
    const path = join(folder, `message-${randomUUID()}`);
    const file = openSync(path, 'wx+', 0o600);
    try {
      rmSync(path);
      writeFileSync(file, json);
    } catch (error) {
      closeSync(file);
      throw error;
    }
    this.held = { file, bytes: json.length };
  }

  takeBack(): void {
    const { held } = this;
    if ('message' in held) return;
    this.held = { message: this.get() };
    closeSync(held.file);
  }
}
