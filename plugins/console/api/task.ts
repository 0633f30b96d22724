import type { Block } from './blocks.js';
import type { Request } from './requests.js';
import type { Refusal } from './session.js';
import type { State } from './states.js';

export const ITEMS_PER_PAGE = 50;

export interface ArtifactView {
  id: string;
  name?: string;
  blocks: Block[];
}

export interface Said {
  fromAgent: boolean;
  blocks: Block[];
}

export interface Step {
  state: State;
  time: string;
  text: string;
}

/** A command that the agent ran or asked to run, as it now stands. */
export interface Command {
  /** When it was first told of. */
  time: string;
  command: string;
  state: 'running' | 'completed' | 'failed' | 'declined';
  exitCode?: number;
  /** The end of its output. */
  output?: string;
}

/** Some items of a list in a row, oldest first. `from` is the number of those before them. */
export interface Page<Item> {
  from: number;
  items: Item[];
}

export interface Head {
  id: string;
  agent: string;
  contextId: string;
  state: State;
  ended: boolean;
  /** There is no proof of what happened: not yet, or if the task has ended, not at all. */
  isUnknown: boolean;
  /** The words of the newest status. */
  note: string;
  request?: Request;
  usage: Record<string, number>;
  metadata: Record<string, unknown>;
}

export interface TaskView {
  head: Head;
  title: string;
  /** The task is the default caller's, so a message from the page can go on in its context. */
  own: boolean;
  history: Said[];
  artifacts: ArtifactView[];
  timeline: Page<Step>;
  commands: Page<Command>;
}

/** A line of a task's feed. The first is the whole task. */
export type FeedLine =
  | { task: TaskView }
  | { head: Head; step: Step; history?: Said[]; artifacts?: ArtifactView[] }
  | { command: Command; position: number }
  | { artifact: ArtifactView; append: boolean }
  | { error: Refusal };
