import { createHash } from 'node:crypto';

/** Seeded choices. Each job has a fork of its own, so the order in which jobs happen to run changes no choice. */
export class SeededRandom {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  fork(name: string | number): SeededRandom {
    return new SeededRandom(`${this.seed}/${name}`);
  }

  below(limit: number): number {
    return createHash('sha256').update(`${this.seed}#${this.drawn++}`).digest().readUInt32BE() % limit;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(choices: readonly T[]): T {
    const choice = choices[this.below(choices.length)];
    if (choice === undefined) throw new Error('There is nothing to pick from.');
    return choice;
  }
}
