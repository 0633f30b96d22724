import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errors } from '../api/errors.js';
import type { TaskRecord } from '../log/records.js';
import type { Question } from '../model/context.js';
import { copyOf } from '../model/json.js';
import type { Message } from '../model/wire.js';
import type { Store } from '../store/contract.js';

const LARGE_BYTES = 64 * 1024;

/** The newest message to a task. */
export interface Attempt {
  message: Message;
  /** The question that it answers. */
  question: Question | undefined;
  /** The message was private, and its parts are gone. */
  isErased: boolean;
}

/** Reads what the backend is to be given; or with `steer`, the steering message in that entry. */
export async function readAttempt(store: Store, task: TaskRecord, steer?: number): Promise<Attempt> {
  const [entry] = await store.entries(task.id, (steer ?? task.instruction ?? task.attempt.seq) - 1, 1);
  if (!entry || !('message' in entry)) throw errors.taskNotFound();
  const isPrivate = entry.kind !== 'instruction' && entry.isPrivate;
  const parts = isPrivate ? await store.privateParts(task, steer) : entry.message.parts;
  const message = copyOf(entry.message);
  if (isPrivate && parts) message.parts = parts;
  const question = entry.kind === 'message' ? copyOf(entry.answers) : undefined;
  return { message, question, isErased: parts === undefined };
}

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
