import type { Block } from './blocks.js';
import type { Workspace } from './messages.js';
import type { Request } from './requests.js';
import type { Refusal } from './session.js';
import type { State } from './states.js';
import type { Step } from './steps.js';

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

/** Some items of a list in a row, oldest first. `from` is the number of those before them. */
export interface Page<Item> {
  from: number;
  items: Item[];
}

export interface Head extends Workspace {
  id: string;
  agent: string;
  contextId: string;
  state: State;
  createdAt?: string;
  /** When a task that waits for a provider's limit goes on. */
  resumeAt?: string;
  /** That of its worktree. */
  branch?: string;
  model?: string;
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
  caller: string;
  /** The owner began it, in the caller's conversation. */
  byOperator: boolean;
  history: Said[];
  artifacts: ArtifactView[];
  timeline: Page<Step>;
}

/** A line of a task's feed. The first is the whole task. */
export type FeedLine =
  | { task: TaskView }
  | { head: Head; history?: Said[]; artifacts?: ArtifactView[] }
  | { step: Step; position: number }
  | { artifact: ArtifactView; append: boolean }
  | { error: Refusal };
