/** What the page and the router say to each other. It imports nothing, since both are compiled with it. */

export const STATE_LABELS = {
  submitted: 'Queued',
  working: 'Working',
  input_required: 'Needs input',
  auth_required: 'Needs credentials',
  completed: 'Completed',
  failed: 'Failed',
  canceled: 'Canceled',
  rejected: 'Rejected',
};
export type State = keyof typeof STATE_LABELS;

export const ITEMS_PER_PAGE = 50;

export interface Refusal {
  code: string;
  message: string;
}

export interface Overview {
  agents: string[];
  /** Tasks that wait for an answer. */
  waiting: number;
}

export interface AgentView {
  name: string;
  backend: string;
  description?: string;
  facts: Record<string, string>;
  counts: { state: State; count: number }[];
  newest?: Row;
}

/** Empty if the backend has no check. */
export type Health = { ok: boolean; message: string }[];

export interface Row {
  id: string;
  agent: string;
  state: State;
  time: string;
  /** The beginning of the first message. */
  title: string;
}

export interface RowPage {
  rows: Row[];
  total: number;
  /** Empty on the last page. */
  next: string;
}

/** A part, as the text that stands for it. */
export interface Block {
  kind: 'text' | 'code' | 'diff' | 'file';
  text: string;
}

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

export interface Approval {
  type: 'approval';
  code: string;
  kind: string;
  command?: string;
  changes: { title: string; diff: string; sign?: '+' | '-' }[];
  /** Every other field of the request. */
  facts: Record<string, string>;
}

export interface Question {
  type: 'question';
  /** Empty if the answer is one text. */
  fields: { id: string; question: string; options: string[] }[];
}

/** What a task waits on. */
export type Request = (Approval | Question) & { inReplyTo: string; blocks: Block[] };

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

export type Reply =
  | { decision: 'approve' | 'deny'; code: string; reason?: string }
  | { text: string }
  | { answers: Record<string, string> };

export type Sent = { taskId: string } | { reply: Block[] };

/** What the command `console` of the private socket returns. */
export interface Invitation {
  url: string;
  expiresAt: string;
}
