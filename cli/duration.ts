const UNIT_MS: Partial<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Of a number and a unit, such as `90s` or `30 days`. `undefined` for any other text. */
export function millisecondsOf(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?(s|m|h|d)(?:ays?|ours?|in)?$/.exec(text.trim()) ?? [];
  const ms = UNIT_MS[unit];
  return ms && Number(count) * ms;
}
