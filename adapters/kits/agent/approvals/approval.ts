// The CLI imports this file by itself, so it imports nothing that loads a library.
import type { Message } from '../../../../core/index.js';
import { isRecord } from '../../../../core/model/json.js';

/** Who may grant an approval. The operator always may. */
export type Approver = 'caller' | 'operator';

/** A change to one file that an agent asks to make. */
export interface ProposedChange {
  path: string;
  /** `add`, `delete` or `update`. */
  type: string;
  movedTo?: string;
  /** Hunks for an update, and else the file's text. */
  diff: string;
}

/** An agent's request for permission. A reply decides it with the data part `{ decision: 'approve' | 'deny', code }`. */
export interface Approval {
  /** Names this request and no other. */
  code: string;
  /** What is asked for, such as `command`, `file_change` or `tool`. */
  kind: string;
  approver: Approver;
  command?: string;
  changes: ProposedChange[];
  /** All else that the request says, including whatever does not have the shape of the members above. */
  details: Record<string, unknown>;
}

/** A step in the life of an approval. */
export interface ApprovalActivity {
  kind: 'approval';
  /** The approval's code. */
  id: string;
  state: 'pending' | 'granted' | 'refused' | 'expired' | 'withdrawn';
  /** The approval's kind. */
  subject: string;
  /** The request in words, cut to 1,000 characters. */
  summary: string;
  /** The id of the command, file change or tool call that it is about. */
  stepId?: string;
  /** Who granted or refused it. */
  by?: Approver | 'plugin';
  /** The caller's name, or what a plugin has decided by, such as `the rule "npm test"`. */
  decider?: string;
  /** The agent that asked has ended, so a grant runs nothing. Its next turn is told of the decision, and may ask again. */
  isLapsed?: true;
}

declare module '../../../../core/index.js' {
  interface Activities {
    approval: ApprovalActivity;
    /** The work with this id needs an approval, which is asked for once an earlier request is decided. */
    queuedApproval: { kind: 'queuedApproval'; stepId: string };
  }
}

const FRAME = ['type', 'kind', 'code', 'replies', 'approver'];

function changeIn(value: unknown): ProposedChange | undefined {
  if (!isRecord(value) || !isRecord(value.kind)) return undefined;
  const { path, diff } = value;
  const { type, move_path: movedTo = null } = value.kind;
  if (typeof path !== 'string' || typeof diff !== 'string' || typeof type !== 'string') return undefined;
  if (movedTo === null) return { path, type, diff };
  return typeof movedTo === 'string' ? { path, type, movedTo, diff } : undefined;
}

/** All of them or none, so that no change goes unshown. */
function changesIn(value: unknown): ProposedChange[] | undefined {
  const changes = Array.isArray(value) ? value.map(changeIn) : undefined;
  return changes?.every((change) => change !== undefined) ? changes : undefined;
}

/**
 * The approval that a message asks for, if any. Give it the status message of a task that is asking.
 * The message may be a peer's, with any data in it.
 */
export function approvalIn(message: Pick<Message, 'parts'> | undefined): Approval | undefined {
  const data = message?.parts
    .map((part) => part.data)
    .filter(isRecord)
    .find(({ type }) => type === 'approval');
  if (!data) return undefined;
  const command = typeof data.command === 'string' && data.command !== '' ? data.command : undefined;
  const changes = changesIn(data.changes);
  const read = [...FRAME, command && 'command', changes && 'changes'];
  const text = (value: unknown = ''): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return {
    code: text(data.code),
    kind: text(data.kind),
    approver: data.approver === 'operator' ? 'operator' : 'caller',
    command,
    changes: changes ?? [],
    details: Object.fromEntries(
      Object.entries(data).filter(
        ([key, value]) => !read.includes(key) && value !== null && value !== undefined,
      ),
    ),
  };
}
