import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';

interface TokenCount {
  payload?: { type?: string; info?: { total_token_usage?: Record<string, number> } | null };
}

/**
 * A thread's total so far, from Codex's own file of it. `codex exec` tells that only when a turn completes.
 * `undefined` if there is no such file.
 */
export async function recordedTotal(
  home: string,
  threadId: string,
): Promise<Record<string, number> | undefined> {
  const sessions = join(home, 'sessions');
  const name = (await readdir(sessions, { recursive: true })).find((one) =>
    one.endsWith(`-${threadId}.jsonl`),
  );
  if (name === undefined) return undefined;
  let total: Record<string, number> = {};
  for await (const line of (await open(join(sessions, name))).readLines()) {
    const { payload } = line.includes('"type":"token_count"') ? (JSON.parse(line) as TokenCount) : {};
    if (payload?.type === 'token_count') total = payload.info?.total_token_usage ?? total;
  }
  return total;
}
