import type { SessionUpdate, ToolCall } from '@agentclientprotocol/sdk';
import {
  type Activity,
  type ActivityUpdate,
  appendParts,
  type Artifact,
  isAsking,
  isRecord,
  isTerminal,
  type Message,
  type Metadata,
  type Part,
  type Task,
  type TaskEvent,
  type TaskStatus,
  textOf,
} from '../../../core/index.js';
import { approvalIn } from '../../kits/agent/index.js';
import { Answer } from './answer.js';
import { type Decision, pastCallOf, permissionCallOf, type Verdict, withVerdict } from './approvals.js';
import { chunksOf, toolTextOf } from './content.js';
import { verdictOf } from './ending.js';
import { changesCallOf, isAboutChanges, planOf, stepCallOf, subjectOf } from './tool-calls.js';

const UNFINISHED = 'The task ended before this did.';

/** A task as it stands, with all that its agent has done so far. */
export interface Snapshot {
  task: Task;
  activities: ActivityUpdate[];
}

/** The data of a question says again, for programs, what its text says. */
function forPeople(parts: Part[]): Part[] {
  const others = parts.filter(({ data }) => !isRecord(data) || data.type !== 'question');
  return others.length > 0 ? others : parts;
}

/** The prompts and questions of a task. Its approvals and their decisions are shown as tool calls. */
function conversationOf({ history = [], status }: Task): SessionUpdate[] {
  return history.flatMap((message, at) => {
    const isOpen = message.messageId === status.message?.messageId;
    const isUsers = message.role === 'ROLE_USER';
    if (isOpen || (at > 0 && approvalIn(isUsers ? history[at - 1] : message))) return [];
    return isUsers
      ? chunksOf('user_message_chunk', message.messageId, message.parts)
      : chunksOf('agent_message_chunk', message.messageId, forPeople(message.parts));
  });
}

/** Turns one task's snapshots and events into updates for an editor, and gives nothing twice. */
export class Transcript {
  /** The task's status and metadata, as far as they have been taken. */
  task: Task;
  private shownStatus: string | undefined;
  private readonly answers = new Map<string, Answer>();
  /** Shown at the end, when they are whole. */
  private readonly changes = new Map<string, Artifact>();
  private activityCount = 0;
  /** Whether each tool call that the editor knows is still open. */
  private readonly calls = new Map<string, boolean>();
  private readonly approvals = new Map<string, ToolCall>();
  private openApproval: string | undefined;
  /** A backend announces a step in a status too, for callers that get no activities. */
  private lastSubject: string | undefined;

  constructor({ id, contextId, status, metadata }: Task) {
    this.task = { id, contextId, status, metadata };
  }

  /** For an editor that does not have the task's prompts either. */
  replay(snapshot: Snapshot): SessionUpdate[] {
    return [...conversationOf(snapshot.task), ...this.take(snapshot)];
  }

  take(event: Snapshot | TaskEvent): SessionUpdate[] {
    if ('activityUpdate' in event) return this.activity(event.activityUpdate.activity);
    if ('artifactUpdate' in event)
      return this.artifact(event.artifactUpdate.artifact, event.artifactUpdate.append);
    if ('statusUpdate' in event)
      return this.status(event.statusUpdate.status, {
        ...this.task.metadata,
        // It describes one status.
        resumeAt: undefined,
        ...event.statusUpdate.metadata,
      });
    if (!('activities' in event)) return [];
    const { task, activities } = event;
    return [
      ...activities.slice(this.activityCount).flatMap(({ activity }) => this.activity(activity)),
      ...(task.artifacts ?? []).flatMap((artifact) => this.artifact(artifact)),
      ...this.status(task.status, task.metadata),
    ];
  }

  /** The router has taken the editor's decision. */
  decided(code: string, decision: Decision): SessionUpdate[] {
    return this.verdict(code, decision === 'approve' ? 'granted' : 'refused');
  }

  private artifact(artifact: Artifact, append = false): SessionUpdate[] {
    const { artifactId: id, parts } = artifact;
    const known = append ? this.changes.get(id) : undefined;
    if (known) {
      appendParts(known.parts, parts);
    } else if (!append && isAboutChanges(artifact)) {
      this.changes.set(id, { ...artifact, parts: [...parts] });
    } else {
      const answer = this.answers.get(id) ?? new Answer(`${this.task.id}/${id}`);
      this.answers.set(id, answer);
      return answer.take(parts, append);
    }
    return [];
  }

  private activity(activity: Activity): SessionUpdate[] {
    this.activityCount++;
    switch (activity.kind) {
      case 'command':
      case 'fileChange':
      case 'toolCall':
        this.lastSubject = subjectOf(activity);
        return [this.call(stepCallOf(this.task.id, activity))];
      case 'plan':
        return [planOf(activity)];
      case 'approval':
        // The status that asks comes next, and says more.
        if (activity.state === 'pending') return [];
        if (!this.approvals.has(activity.id))
          this.approvals.set(activity.id, pastCallOf(this.task.id, activity));
        return this.verdict(activity.id, activity.state);
      default:
        return [];
    }
  }

  private status(status: TaskStatus, metadata: Metadata): SessionUpdate[] {
    const { state, message } = status;
    this.task = { ...this.task, status, metadata };
    if (this.shownStatus === (message?.messageId ?? state)) return [];
    this.shownStatus = message?.messageId ?? state;

    const closed = this.openApproval === undefined ? [] : this.verdict(this.openApproval, 'closed');
    if (isTerminal(state)) return [...closed, ...this.ending()];
    if (!message) return closed;
    if (isAsking(state)) return [...closed, ...this.question(message)];
    // An editor may fold thoughts away, and this wait can take hours.
    if (typeof metadata.resumeAt === 'string')
      return [...closed, ...chunksOf('agent_message_chunk', message.messageId, message.parts)];
    return [...closed, ...this.progress(message)];
  }

  private progress({ messageId, parts }: Message): SessionUpdate[] {
    const { lastSubject } = this;
    this.lastSubject = undefined;
    if (lastSubject && textOf(parts).endsWith(`: ${lastSubject}`)) return [];
    // An editor joins thoughts that follow each other.
    const lines = parts.map((part) => (part.text === undefined ? part : { text: `${part.text}\n` }));
    return chunksOf('agent_thought_chunk', messageId, lines);
  }

  private question(message: Message): SessionUpdate[] {
    const approval = approvalIn(message);
    if (!approval) return chunksOf('agent_message_chunk', message.messageId, forPeople(message.parts));
    const call = permissionCallOf(this.task.id, approval, message);
    this.approvals.set(approval.code, call);
    this.openApproval = approval.code;
    return [this.call(call)];
  }

  private verdict(code: string, verdict: Verdict): SessionUpdate[] {
    if (code === this.openApproval) this.openApproval = undefined;
    const call = this.approvals.get(code);
    return call ? [this.call(withVerdict(call, verdict))] : [];
  }

  private ending(): SessionUpdate[] {
    const { id, status } = this.task;
    const answers = [...this.answers.values()];
    const parts = status.message?.parts ?? [];
    const isSaid = answers.some((answer) =>
      parts.every(({ text }) => text !== undefined && answer.says(text)),
    );
    const verdict = verdictOf(this.task);
    const open = [...this.calls].filter(([, isOpen]) => isOpen);
    return [
      ...(status.state === 'TASK_STATE_COMPLETED' ? answers.flatMap((answer) => answer.finish()) : []),
      ...open.map(([toolCallId]): SessionUpdate => ({
        sessionUpdate: 'tool_call_update',
        toolCallId,
        status: 'failed',
        content: [toolTextOf(UNFINISHED)],
      })),
      ...[...this.changes.values()].map((artifact) => this.call(changesCallOf(id, artifact))),
      ...chunksOf('agent_message_chunk', `${id}/end`, [
        ...(verdict && !textOf(parts).startsWith(verdict.slice(0, -1)) ? [{ text: verdict }] : []),
        ...(isSaid ? [] : parts),
      ]),
    ];
  }

  private call(call: ToolCall): SessionUpdate {
    const isKnown = this.calls.has(call.toolCallId);
    this.calls.set(call.toolCallId, call.status === 'pending' || call.status === 'in_progress');
    return isKnown ? { ...call, sessionUpdate: 'tool_call_update' } : { ...call, sessionUpdate: 'tool_call' };
  }
}
