import type { Observation } from './job.js';

export type Status = NonNullable<Observation['status']>;

/** What both protocols can do with a job. All that the router says goes into the job's observations. */
export interface Caller {
  /** Sends the job's message, always under the same id. */
  send(operation: string): Promise<void>;
  /** Resolves once the task has ended or asks. */
  settled(): Promise<Status>;
  /** Replies to the question. The same `key` makes the same message. */
  reply(operation: string, question: Status, key: string): Promise<void>;
  /** Sends the further message, always under the same id. */
  steer(): Promise<void>;
  cancel(): Promise<void>;
}
