import type { Message, Part, TaskState } from '../../core/index.js';

/** How a peer's task has ended, as the caller is told. */
export interface Ending {
  state: TaskState;
  parts: Part[];
  errorCode?: string;
  /** A code that says why there is no proof of the outcome. */
  unknownCause?: string;
  /** The peer's agent may still be at work. */
  mayStillRun?: boolean;
  /** Set for a completed task whose answer is not simply its artifacts. */
  answer?: 'inStatus' | 'empty' | 'unread';
}

/** Where a kind of peer departs from A2A. The standard needs none of this. */
export interface Dialect {
  /** @default all */
  inputModes?: string[];
  /** A path on the peer that tells its health as JSON. */
  healthPath?: string;
  /** The peer takes a context id of ours that matches this, so that a lost task can be looked for in its context. */
  contextIds?: RegExp;
  /** Every message makes a new task, so a question is answered by context alone. */
  newTaskPerMessage?: boolean;
  /**
   * The work goes on after a cancel or a timeout, and its late reply would be given to the context's next task.
   * A context whose last turn did not end cleanly is therefore left for a fresh one.
   */
  worksOnUnseen?: boolean;
  /** Its tasks are not known to name their message, so a lost one is searched for only once. */
  dropsMessageIds?: boolean;
  /** Artifact ids change from read to read, so the one artifact gets this id. */
  artifactId?: string;
  /** Awaited before each call. A cancel is `urgent`. */
  throttle?(urgent: boolean, signal?: AbortSignal): Promise<void>;
  partsToSend?(message: Message): Part[];
  /** Says better what an ending means. */
  explain?(ending: Ending): Ending;
}
