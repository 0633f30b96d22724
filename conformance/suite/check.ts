/** One request and what came back, as text. */
export interface Exchange {
  request: string;
  reply: string;
}

/** Anything that a failure can show. */
export interface Evidence {
  readonly exchange: Exchange;
}

export type Level = 'MUST' | 'SHOULD';

/** What to say to the agent to bring about each behaviour. */
export interface Prompts {
  /** Makes a task that completes soon. */
  complete: string;
  /** Makes a task that works until it is canceled, or for a minute. */
  long?: string;
  /** Makes a task go to INPUT_REQUIRED. */
  ask?: string;
  /** Answers that question, so that the task ends. */
  answer: string;
  /** Is answered with a Message and no task. */
  direct?: string;
  /** Makes a task go to AUTH_REQUIRED. */
  auth?: string;
}

export interface CheckInfo {
  id: string;
  /** The sections of the A2A specification that ask for it at this level, or the page of this manual that does. */
  section: string;
  level: Level;
  title: string;
}

export interface Check<Subject> extends CheckInfo {
  /** The most turns that it spends, besides those of the two tasks that a binding's checks share. */
  turns?: number;
  /** Without this prompt it is skipped. */
  needs?: keyof Prompts;
  run(subject: Subject): Promise<void> | void;
}

export class Failure extends Error {
  constructor(
    readonly expected: string,
    readonly evidence: Evidence[],
  ) {
    super(`Expected ${expected}`);
  }
}

/** What A2A advises or leaves open, within a check whose level is MUST. */
export class Advice extends Failure {}

export class Skip extends Error {}

/** Fails the check unless `holds`. `expected` completes the sentence "Expected …". */
export function demand(holds: unknown, expected: string, ...evidence: Evidence[]): asserts holds {
  if (!holds) throw new Failure(expected, evidence);
}

/**
 * Like `demand`, for what A2A does not require: a server gets a warning. It ends the check, so it comes after the demands.
 * The router does promise all of it, so an agent of a config fails.
 */
export function advise(holds: unknown, expected: string, ...evidence: Evidence[]): asserts holds {
  if (!holds) throw new Advice(expected, evidence);
}

/** Skips the check unless its precondition `holds`. */
export function assume(holds: unknown, reason: string): asserts holds {
  if (!holds) throw new Skip(reason);
}
