export type CheckName =
  | 'lost'
  | 'ran-twice'
  | 'ran-unapproved'
  | 'taken-back'
  | 'wrong-result'
  | 'unsettled'
  | 'refused'
  | 'webhook'
  | 'notification'
  | 'usage'
  | 'integrity'
  | 'process-left'
  | 'no-restart'
  | 'exercised-nothing';

/** A broken promise. */
export class Violation extends Error {
  constructor(
    readonly check: CheckName,
    message: string,
    readonly evidence?: unknown,
  ) {
    super(message);
  }
}

/** How long anything that is bound to happen may take. It ends a run that hangs, and measures no speed. */
export const TIMEOUT_MS = 45_000;
