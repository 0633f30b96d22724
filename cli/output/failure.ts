import { messageOf, RouterError } from '../../core/control/index.js';
import { EXIT } from './exit-status.js';

/** An error with more for a script to read, or with an exit status of its own. */
export class CommandError extends RouterError {
  constructor(
    code: string,
    message: string,
    readonly details: Record<string, unknown>,
    readonly exitStatus = EXIT.noResult,
  ) {
    super(code, message);
  }
}

/** What `--json` prints in place of a result. */
export function errorAsJson(error: unknown): object {
  const code = error instanceof RouterError ? error.code : 'INTERNAL';
  return { error: { code, message: messageOf(error), ...(error instanceof CommandError && error.details) } };
}
