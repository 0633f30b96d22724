import type { PromptResponse } from '@agentclientprotocol/sdk';
import { isRecord } from '../../../core/index.js';

export type Usage = Record<string, number>;

const PARTS = ['inputTokens', 'cachedReadTokens', 'cachedWriteTokens', 'outputTokens'];

/** Token counts are not in the stable protocol yet, so they keep the names that the agent gives them. */
function usageIn(response: PromptResponse): Usage | undefined {
  if (!('usage' in response) || !isRecord(response.usage)) return undefined;
  const usage: Usage = {};
  for (const [name, count] of Object.entries(response.usage))
    if (typeof count === 'number' && count >= 0) usage[name] = count;
  const { totalTokens = 0, thoughtTokens = 0, inputTokens } = usage;
  const parts = PARTS.reduce((sum, name) => sum + (usage[name] ?? 0), 0);
  // After an overflow, codex-acp passes on the size of the context window as the total.
  if (inputTokens !== undefined && totalTokens > parts + thoughtTokens) usage.totalTokens = parts;
  return Object.values(usage).some((count) => count > 0) ? usage : undefined;
}

/** The task's usage with that of one more prompt, or nothing if the agent has told none. */
export function usageAfter(response: PromptResponse, before: Usage = {}): Usage | undefined {
  const usage = usageIn(response);
  if (!usage) return undefined;
  const total = { ...before };
  for (const [name, count] of Object.entries(usage)) total[name] = (before[name] ?? 0) + count;
  return total;
}
