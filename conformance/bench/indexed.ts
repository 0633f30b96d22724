import { hasCode, type ListQuery } from '../../core/index.js';

/** Resolves once a router has indexed its tasks for search. It would otherwise do so while something else is timed. */
export async function untilIndexed(list: (query: ListQuery) => Promise<unknown>): Promise<void> {
  await list({ search: 'any' }).catch((error: unknown) => {
    if (!hasCode(error, 'SEARCH_NOT_READY')) throw error;
    return untilIndexed(list);
  });
}
