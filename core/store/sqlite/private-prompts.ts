import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { errors } from '../../api/errors.js';
import type { TaskRecord } from '../../log/records.js';
import type { Step } from '../../log/state-machine.js';
import { finishedSteering } from '../../log/steering.js';
import type { Part } from '../../model/wire.js';

const nameOf = ({ id, attempt }: TaskRecord, steer?: number): string =>
  steer === undefined ? `${id}.${attempt.number}` : `${id}.steer-${steer}`;

const isQueued = (task: TaskRecord): boolean => task.status.state === 'TASK_STATE_SUBMITTED';

/** The files that a task may still need. */
function namesOf(task: TaskRecord): string[] {
  const steering = (task.steering ?? []).map(({ seq }) => nameOf(task, seq));
  return isQueued(task) ? [nameOf(task), ...steering] : steering;
}

function syncFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Private messages that wait for their turn. They are files, since SQLite leaves deleted text in its pages and its WAL. */
export class PrivatePrompts {
  constructor(private readonly folder: string) {}

  /** On disk before the commit that refers to it. */
  keep({ task, entries }: Step, parts: Part[]): void {
    const name = nameOf(task, entries.find(({ kind }) => kind === 'steer')?.seq);
    try {
      writeFileSync(join(this.folder, name), JSON.stringify(parts), { mode: 0o600, flush: true });
      syncFolder(this.folder);
    } catch (error) {
      throw errors.storeUnavailable(error);
    }
  }

  read(task: TaskRecord, steer?: number): Part[] | undefined {
    const file = join(this.folder, nameOf(task, steer));
    return existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Part[]) : undefined;
  }

  erasePassedOn({ task, entries }: Step): void {
    const moved = entries.some(({ kind }) => kind === 'status');
    if (task.attempt.isPrivate && moved && !isQueued(task)) this.erase(nameOf(task));
    if (task.steering) for (const seq of finishedSteering(entries)) this.erase(nameOf(task, seq));
  }

  /** Makes the folder, or erases what a crash or a failed commit has left in it. */
  sweep(taskWithId: (id: string) => TaskRecord | undefined): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(this.folder)) {
      const task = taskWithId(name.split('.')[0] ?? '');
      if (!task || !namesOf(task).includes(name)) this.erase(name);
    }
  }

  /** This follows a commit, which must not fail over it: a file that cannot be erased now is swept at the next start. */
  private erase(name: string): void {
    const file = join(this.folder, name);
    try {
      writeFileSync(file, Buffer.alloc(statSync(file).size), { flag: 'r+', flush: true });
      rmSync(file);
    } catch {
      return;
    }
  }
}
