import { publicError, type Router, type RouterError } from '../../core/index.js';

/**
 * What to tell the caller of an error, or `undefined` if it has gone. An unexpected error is logged either way, but
 * not the abort that the caller's leaving has caused.
 */
export function errorForCaller(
  thrown: unknown,
  gone: AbortSignal,
  log: Router['log'],
): RouterError | undefined {
  const isAbort = gone.aborted && [thrown, thrown instanceof Error && thrown.cause].includes(gone.reason);
  const error = isAbort ? undefined : publicError(thrown, log);
  return gone.aborted ? undefined : error;
}
