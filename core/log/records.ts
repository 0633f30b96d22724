import type { Activity } from '../model/activity.js';
import type { Baggage, ContextKey, ContextView, Question, Sender } from '../model/context.js';
import { copyOf } from '../model/json.js';
import type { Artifact, Message, Metadata, Part, TaskStatus } from '../model/wire.js';

export interface ContextRecord extends ContextKey, Omit<ContextView, 'label'> {
  /** The agent whose backend runs the turns. It is `agent`, unless a `route` hook chose another. */
  runsOn: string;
  /** The context has gone to the agent's fallback backend, and stays there. */
  fallback: boolean;
  /** The `open` hook has run. */
  opened: boolean;
  /** What the backend keeps for the context. */
  saved?: unknown;
  /** The name of the backend that saved it. To another, it means nothing. */
  savedBy?: string;
  /** A shared store sets it, to say why the next turn on this router lacks the context's history. */
  historyLost?: string;
  /** The caller's own name for the conversation. One open context at most has it. */
  label?: string;
}

/** What the backend of this name has saved for the context. What another backend has saved is withheld from it. */
export function savedFor(backend: string, { saved, savedBy = backend }: ContextRecord): unknown {
  return savedBy === backend ? copyOf(saved) : undefined;
}

/** Who may write to a task. Each new claim has the next epoch, which shuts out the one before. */
export interface Claim {
  owner: string;
  epoch: number;
  /** What the `prepare` hook chose for the turn. */
  settings: Metadata;
  /** The name of the backend that was given the turn. Format 1 has none. */
  backend?: string;
  /** The keys of the task's metadata that entries and plugins have set. */
  reserved?: string[];
  /** How often the `review` hook has sent the backend back to work. */
  followUps?: number;
  /** How often the backend has been sent back to work with new artifacts, by that hook or otherwise. */
  rounds?: number;
  /** What the backend completed the task with, while the `review` hook runs or a further turn is due. */
  completed?: { parts?: Part[]; metadata?: Metadata };
}

/** A message to a task that was not asking, until its agent has it. */
export interface Steering {
  /** The entry that holds it. */
  seq: number;
  messageId: string;
  /** The entry since which it is with the backend, which has not said what became of it. */
  offeredAt?: number;
}

/** What a task keeps from a limit at which it has stopped, until its next answer. */
export interface Park {
  /** When it goes on. Absent once a message has woken it. */
  until?: string;
  /** How often it has been parked with no progress in between. */
  count: number;
}

/** How far steering has got. After the last two, a private message's parts are erased. */
export type Delivery = 'waiting' | 'offered' | 'delivered' | 'dropped';

/** A task's current state: the fold of its log, kept beside it. Its size does not depend on the number of events. */
export interface TaskRecord extends ContextKey {
  id: string;
  runsOn: string;
  createdAt: string;
  /** The newest entry. */
  seq: number;
  status: TaskStatus;
  metadata: Metadata;
  /** The keys of `metadata` that have changed since the newest status. */
  changedKeys?: string[];
  /** The start of its first message's text. Format 1 has none. */
  title?: string;
  /** The newest message from the caller, and the entry that holds it. */
  attempt: { number: number; messageId: string; seq: number } & Omit<Arrival, 'message'>;
  /** The entries that make up the history: messages and questions. */
  history: number[];
  claim?: Claim;
  /** The open question. */
  question?: Question;
  /** The caller has sent nothing since a private question. If that has closed, the reply may still be on its way. */
  isSecretOwed?: boolean;
  /** The entry with what the backend is given in place of the attempt's message, which it has had. */
  instruction?: number;
  /** Oldest first. */
  steering?: Steering[];
  /** Its turn has completed it, and it takes no more steering. */
  isSealed?: boolean;
  park?: Park;
  /** What the backend keeps for the task. */
  saved?: unknown;
  cancelRequested: boolean;
  /** Time spent WORKING before the current status. */
  workedMs: number;
  /** Each is made of entries between `first` and `last`. Format 1 has neither. */
  artifacts: { id: string; finished: boolean; first?: number; last?: number }[];
}

/** A caller's message as the log has it. */
export interface Arrival {
  message: Message;
  /** @default 'caller' */
  sender?: Sender;
  /** The message's true parts are kept outside the log, and only until its agent is given them. */
  isPrivate?: boolean;
  baggage?: Baggage;
}

/** A task's whole metadata; or with `isPartial` some keys, so that a large value is not stored again with each status. */
export interface MetadataChange {
  metadata: Metadata;
  isPartial?: true;
  removed?: string[];
}

/** A fact about a task. */
export type Entry =
  | ({ kind: 'message'; answers?: Question } & Arrival)
  | ({ kind: 'steer'; timestamp?: string } & Arrival)
  | { kind: 'instruction'; message: Message }
  | { kind: 'delivery'; messages: number[]; state: Delivery }
  | { kind: 'seal' }
  | ({
      kind: 'status';
      status: TaskStatus;
      question?: Question;
      park?: Park;
      repeatsActivity?: true;
    } & MetadataChange)
  | ({ kind: 'metadata' } & MetadataChange)
  | { kind: 'artifact'; artifact: Artifact; append: boolean; lastChunk: boolean }
  | { kind: 'activity'; activity: Activity; timestamp: string }
  | { kind: 'claim'; claim: Claim }
  | { kind: 'save'; saved: unknown }
  | { kind: 'cancel' };

export type LogEntry = Entry & { seq: number };
