import { setTimeout as sleep } from 'node:timers/promises';

/** One measured ratio, or amount, and its target. */
export interface Figure {
  what: string;
  /** The measurements that it comes from, in words. */
  from: string;
  value: number;
  target: { atLeast: number } | { atMost: number };
}

export const isMet = ({ value, target }: Figure): boolean =>
  'atLeast' in target ? value >= target.atLeast : value <= target.atMost;

export const short = (value: number): string => Number(value.toPrecision(3)).toLocaleString('en-US');

export function ratio(
  what: string,
  ours: number,
  theirs: number,
  unit: string,
  target: Figure['target'],
): Figure {
  return { what, from: `${short(ours)} against ${short(theirs)} ${unit}`, value: ours / theirs, target };
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Takes each measurement in turn, so that all meet the same noise, and returns their medians. The first round warms up. */
export async function sideBySide<Name extends string>(
  rounds: number,
  measures: Record<Name, () => Promise<number>>,
  pauseMs = 0,
): Promise<Record<Name, number>> {
  const all = Object.entries<() => Promise<number>>(measures).map(([name, measure]) => ({
    name,
    measure,
    samples: [] as number[],
  }));
  for (let round = 0; round <= rounds; round++) {
    for (const { measure, samples } of all) {
      samples.push(await measure());
      await sleep(pauseMs);
    }
  }
  return Object.fromEntries(all.map(({ name, samples }) => [name, median(samples.slice(1))])) as Record<
    Name,
    number
  >;
}
