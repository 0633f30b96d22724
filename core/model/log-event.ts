import type { Activity } from './activity.js';
import type { Sender } from './context.js';
import type { Message, Metadata, TaskStatus } from './wire.js';

/** Something that has happened to a task, other than a change of an artifact. Older logs lack the optional times. */
export type LogEvent =
  /** The task's first message, or the answer to its open question. The status after it has its time. */
  | { type: 'message'; message: Message; sender: Sender }
  | { type: 'steering'; message: Message; sender: Sender; timestamp?: string }
  /** How far a steering message has got. `offered` means that the backend has not said whether it took it. */
  | { type: 'delivery'; messageId: string; state: 'waiting' | 'offered' | 'delivered' | 'dropped' }
  /** `metadata` has at least the keys that came with the status. `repeatsActivity`: it words the activity before it. */
  | { type: 'status'; status: TaskStatus; metadata: Metadata; repeatsActivity: boolean }
  | { type: 'activity'; activity: Activity; timestamp: string }
  /** The backend is to be called again: after a review, for steering, or once a limit has reset. */
  | { type: 'furtherTurn' }
  /** Another process has taken the task up, after a restart or in place of another node. */
  | { type: 'takeover' }
  | { type: 'cancelRequest' };
