import type { ContentChunk, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { type BackendEvent, isRecord, type Part } from '../../../core/index.js';
import { progress } from '../../kits/agent/index.js';
import { partOf } from '../content.js';
import { activityOf, planOf } from './activities.js';
import { diffOf } from './diff.js';

const BETWEEN_MESSAGES = '\n\n';

/** codex-acp ends a failed turn with `end_turn`, and the error as its text. Only the status of its thread tells. */
function isCodexFailure({ _meta: meta }: SessionUpdate): boolean | undefined {
  const thread = isRecord(meta?.codex) ? meta.codex.threadStatus : undefined;
  return isRecord(thread) ? thread.type === 'systemError' : undefined;
}

/** Turns what the agent says during a task, for one prompt or several, into the task's events. */
export class Transcript {
  /** All the text so far. The protocol does not tell commentary from the answer. */
  text = '';
  /** The agent has said, outside of the protocol's own means, that its turn failed. */
  failed = false;
  /** The newest prompt has called a tool, or has asked to. */
  usedTools = false;
  private messageId: string | undefined;
  private messageEnded = false;
  private readonly attachments: Part[] = [];
  private readonly calls = new Map<string, ToolCallUpdate>();
  private readonly declined = new Set<string>();

  constructor(
    private readonly taskId: string,
    private readonly workspace: string,
  ) {}

  eventsFor(update: SessionUpdate): BackendEvent[] {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        return this.said(update);
      case 'tool_call':
      case 'tool_call_update':
        return this.called(update);
      case 'plan': {
        const plan = update.entries.map(({ content, status }) => ({ step: content, status }));
        return [{ status: {}, metadata: { plan }, activity: planOf(update) }];
      }
      case 'usage_update': {
        const sessionUsage = { used: update.used, size: update.size, cost: update.cost ?? undefined };
        return [{ status: {}, metadata: { sessionUsage } }];
      }
      case 'session_info_update':
        this.failed = isCodexFailure(update) ?? this.failed;
        return [];
      case 'notice':
        return progress([update.title, update.description].filter(Boolean).join('\n'));
      default:
        return [];
    }
  }

  /** All that is known of a tool call. An update carries only what has changed. */
  merged(update: ToolCallUpdate): ToolCallUpdate {
    this.usedTools = true;
    const changed = Object.entries<unknown>(update).filter(
      ([, value]) => value !== undefined && value !== null,
    );
    return {
      ...this.calls.get(update.toolCallId),
      ...Object.fromEntries(changed),
      toolCallId: update.toolCallId,
    };
  }

  /** Its permission was refused. The protocol has no such state, so what the agent says of it later is not taken. */
  decline(call: ToolCallUpdate): BackendEvent[] {
    this.declined.add(call.toolCallId);
    return progress('', { ...activityOf(call), state: 'declined' });
  }

  beginPrompt(): void {
    this.messageEnded = true;
    this.failed = false;
    this.usedTools = false;
    this.declined.clear();
  }

  /** The artifacts of a task that has completed, with the answer first. */
  artifacts({ diff }: { diff: boolean }): BackendEvent[] {
    const done = diff ? [...this.calls.values()].filter((call) => call.status === 'completed') : [];
    const text = done.map((call) => diffOf(call, this.workspace)).join('');
    const others = [
      { artifactId: 'diff', name: 'Changes', parts: text ? [{ text, mediaType: 'text/x-diff' }] : [] },
      { artifactId: 'attachments', name: 'Attachments', parts: this.attachments },
    ];
    return [
      this.chunk('', true),
      ...others.filter(({ parts }) => parts.length > 0).map((artifact) => ({ artifact, lastChunk: true })),
    ];
  }

  private said({ content, messageId }: ContentChunk): BackendEvent[] {
    if (content.type !== 'text') this.attachments.push(partOf(content));
    if (content.type !== 'text' || content.text === '') return [];
    const isNew = messageId && this.messageId ? messageId !== this.messageId : this.messageEnded;
    this.messageId = messageId ?? undefined;
    this.messageEnded = false;
    return [this.chunk(isNew && this.text !== '' ? BETWEEN_MESSAGES + content.text : content.text, false)];
  }

  private called(update: ToolCallUpdate): BackendEvent[] {
    const before = this.calls.get(update.toolCallId);
    const call = this.merged(update);
    this.calls.set(call.toolCallId, { ...call, rawOutput: undefined });
    if (!before) this.messageEnded = true;
    const title = call.title ?? 'a tool';
    const isRenamed = !before || before.title !== call.title;
    const hasMoved = before?.status !== call.status;
    const isNews = (isRenamed || hasMoved) && !this.declined.has(call.toolCallId);
    const activity = isNews ? activityOf(call) : undefined;
    if (call.status === 'failed') return progress(hasMoved ? `Failed: ${title}` : '', activity);
    return progress(isRenamed ? `Tool: ${title}` : '', activity);
  }

  private chunk(text: string, lastChunk: boolean): BackendEvent {
    const append = this.text !== '';
    this.text += text;
    const artifact = {
      artifactId: `artifact-${this.taskId}`,
      ...(!append && { name: 'Response' }),
      parts: [{ text }],
    };
    return { artifact, append, lastChunk };
  }
}
