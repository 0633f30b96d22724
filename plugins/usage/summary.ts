import { add, NO_SUMS, type Sums, type UsageKey, type UsageRow } from './sums.js';

type Tokens = Extract<keyof Sums, `${string}Tokens`>;

/** Sums as they are shown: `null` stands for tokens that were spent or may have been, and that nobody reported. */
export type Figures = Omit<Sums, Tokens> & Record<Tokens, number | null>;

export interface UsageSummary<Key extends keyof UsageKey = keyof UsageKey> {
  rows: (Pick<UsageKey, Key> & Figures)[];
  total: Figures;
}

function figuresOf(sums: Sums): Figures {
  const { inputTokens, cachedTokens, outputTokens, totalTokens, unreported } = sums;
  const isTotalKnown = totalTokens > 0 || unreported === 0;
  // Some backends report a total and nothing else.
  const areKindsKnown = inputTokens + cachedTokens + outputTokens > 0 || totalTokens + unreported === 0;
  return {
    ...sums,
    ...(!areKindsKnown && { inputTokens: null, cachedTokens: null, outputTokens: null }),
    ...(!isTotalKnown && { totalTokens: null }),
  };
}

/** In the order of the keys' values. */
export function summaryOf<Key extends keyof UsageKey>(rows: UsageRow[], by: Key[]): UsageSummary<Key> {
  const groups = new Map<string, { key: Pick<UsageKey, Key>; sums: Sums }>();
  for (const row of rows) {
    const key = Object.fromEntries(by.map((name) => [name, row[name]])) as Pick<UsageKey, Key>;
    const id = JSON.stringify(key);
    groups.set(id, { key, sums: add(groups.get(id)?.sums ?? NO_SUMS, row) });
  }
  return {
    rows: [...groups]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, { key, sums }]) => ({ ...key, ...figuresOf(sums) })),
    total: figuresOf(rows.reduce(add, NO_SUMS)),
  };
}
