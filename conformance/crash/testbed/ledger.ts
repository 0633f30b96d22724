import { appendFileSync, closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';

/** A backend got a job's message or the one that steers it, ran its command, or got a reply to its question. */
export type Effect = 'message' | 'steer' | 'command' | 'reply';

export const lineFor = (id: string, effect: Effect): string => `${id} ${effect}`;

/** A line that has been written outlives its writer's SIGKILL, so it needs no sync. */
export function recordEffect(file: string, id: string, effect: Effect): void {
  appendFileSync(file, `${lineFor(id, effect)}\n`);
}

/** Writes a program that records a job's command, for a rule to name. Returns its path. */
export function writeRecorder(file: string, name: string): string {
  const script = `#!/bin/sh\necho "${lineFor('$1', 'command')}" >> '${file}'\n`;
  writeFileSync(`${file}-${name}`, script, { mode: 0o755 });
  return `${file}-${name}`;
}

/** Reads the append-only file in which the backends, out of the router's reach, say what they have run. */
export class Ledger {
  private readonly descriptor: number;
  private readonly counts = new Map<string, number>();
  private unfinished = '';

  constructor(readonly file: string) {
    this.descriptor = openSync(file, 'a+');
  }

  count(id: string, effect: Effect): number {
    // A descriptor reads on from where it was.
    const lines = (this.unfinished + readFileSync(this.descriptor, 'utf8')).split('\n');
    this.unfinished = lines.pop() ?? '';
    for (const line of lines) this.counts.set(line, (this.counts.get(line) ?? 0) + 1);
    return this.counts.get(lineFor(id, effect)) ?? 0;
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
