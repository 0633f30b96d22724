import type { ContextKey } from '../../model/context.js';

/** The key in a Map of an id that holds within one caller and agent. */
export const scopedKey = (caller: string, agent: string, id: string): string =>
  `${caller.length} ${caller}${agent}\n${id}`;

export const keyOf = ({ caller, agent, contextId }: ContextKey): string =>
  scopedKey(caller, agent, contextId);
