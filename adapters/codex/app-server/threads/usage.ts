import type { Notification, Usage } from '../../client/protocol.js';

export const NO_USAGE: Usage = {
  inputTokens: 0,
  cachedInputTokens: 0,
  outputTokens: 0,
  reasoningOutputTokens: 0,
  totalTokens: 0,
};

export function sum(a: Usage = NO_USAGE, b: Usage = NO_USAGE): Usage {
  const total = { ...NO_USAGE };
  for (const key of Object.keys(total) as (keyof Usage)[]) total[key] = a[key] + b[key];
  return total;
}

/** Codex puts its own estimates in `totalTokens`, such as the size of the window after an overflow, but never here. */
const billed = ({ inputTokens, outputTokens }: Usage): number => inputTokens + outputTokens;

/** Tells a thread's new model responses from the repeats of its last one, which Codex sends on resume and on failures. */
export class UsageMeter {
  private modelHasAnswered = false;

  /** `total` is the thread's so far, if that is known. */
  constructor(private total: Usage | undefined) {}

  /** What the model has newly used, if the notification tells of that. */
  read({ method, params }: Notification): Usage | undefined {
    if ('item' in params && params.item.type !== 'userMessage') this.modelHasAnswered = true;
    if (method !== 'thread/tokenUsage/updated') return undefined;
    const { total, last } = params.tokenUsage;
    const isNew = this.total ? billed(total) !== billed(this.total) : this.modelHasAnswered;
    this.total = total;
    return isNew && billed(last) > 0 ? last : undefined;
  }
}
