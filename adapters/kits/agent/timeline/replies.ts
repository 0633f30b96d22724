import type { Part } from '../../../../core/index.js';
import { isRecord } from '../../../../core/model/json.js';
import type { ApprovalStep } from './steps.js';

const isDecision = (data: unknown): boolean => isRecord(data) && typeof data.decision === 'string';

/** What a message says, besides a decision. */
export function wordsOf(parts: Part[]): string {
  return parts
    .filter(({ data }) => !isDecision(data))
    .map(({ text, data, filename, url }) =>
      data === undefined ? (text ?? filename ?? url ?? '(a file)') : JSON.stringify(data),
    )
    .join('\n');
}

/** Who has decided, in words such as `the operator`, `the caller "alice"` or `the rule "npm test"`. */
export function deciderOf({ by, decider }: Pick<ApprovalStep, 'by' | 'decider'>): string | undefined {
  if (by === undefined) return undefined;
  if (by === 'plugin') return decider ?? 'a plugin';
  return decider === undefined ? `the ${by}` : `the ${by} ${JSON.stringify(decider)}`;
}
