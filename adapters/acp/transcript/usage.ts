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

/** Claude Code and Gemini CLI choose a model themselves under these. */
const ANY_MODEL = /^(default$|auto\b)/;
const MAX_MODEL_CHARACTERS = 200;

/** The name of a model, if that is what an agent has given. */
export function modelNamed(id: unknown): string | undefined {
  return typeof id === 'string' && id !== '' && id.length <= MAX_MODEL_CHARACTERS && !ANY_MODEL.test(id)
    ? id
    : undefined;
}

/** The model that has used the most tokens for a prompt, if the agent counts by model. */
export function modelIn({ _meta: meta }: PromptResponse): string | undefined {
  const listed = isRecord(meta?.quota) ? meta.quota.model_usage : undefined;
  const sizeOf = ({ token_count: counts }: Record<string, unknown>): number =>
    Math.max(
      0,
      ...Object.values(isRecord(counts) ? counts : {}).filter((count) => typeof count === 'number'),
    );
  const models = Array.isArray(listed) ? listed.filter(isRecord) : [];
  return modelNamed(models.sort((a, b) => sizeOf(b) - sizeOf(a))[0]?.model);
}
