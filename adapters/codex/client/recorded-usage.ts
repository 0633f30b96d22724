import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../../../core/index.js';
import type { Settings } from '../options.js';
import { homeOf } from '../sandbox/codex-home.js';
import type { Usage } from './protocol.js';

/** What Codex notes as soon as a response of the model is complete. */
interface UsageRecord {
  turn_id: string;
  usage: Partial<Record<string, number>>;
}

export function usageOfAll(responses: UsageRecord[]): Usage {
  const count = (key: string): number => responses.reduce((sum, { usage }) => sum + (usage[key] ?? 0), 0);
  return {
    inputTokens: count('input_tokens'),
    cachedInputTokens: count('cached_input_tokens'),
    outputTokens: count('output_tokens'),
    reasoningOutputTokens: count('reasoning_output_tokens'),
    totalTokens: count('input_tokens') + count('output_tokens'),
  };
}

async function readRecords(sessions: string, threadId: string): Promise<UsageRecord[] | undefined> {
  const name = (await readdir(sessions, { recursive: true })).find((one) =>
    one.endsWith(`-${threadId}.jsonl`),
  );
  if (name === undefined) return undefined;
  const records: UsageRecord[] = [];
  for await (const line of (await open(join(sessions, name))).readLines()) {
    if (!line.includes('"type":"token_usage_record"')) continue;
    const { type, payload } = JSON.parse(line) as { type: string; payload: UsageRecord };
    if (type === 'token_usage_record') records.push(payload);
  }
  return records;
}

/**
 * A thread's responses, from Codex's own file of it, or `undefined` if that cannot be read. Codex tells of one only
 * once its tools have run, and `codex exec` only as a total, and only if the turn completes.
 */
export function recordedResponses(
  { settings, host }: { settings: Settings; host: Host },
  threadId: string,
): Promise<UsageRecord[] | undefined> {
  const sessions = join(homeOf(host.childEnvironment(settings.env), settings.workspace), 'sessions');
  return readRecords(sessions, threadId).catch((err: unknown) => {
    host.log.warn({ err }, "Codex's record of a thread's tokens cannot be read");
    return undefined;
  });
}
