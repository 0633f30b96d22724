import type { ContentChunk, PromptResponse, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { type BackendEvent, isRecord, type Part } from '../../../core/index.js';
import { progress } from '../../kits/agent/index.js';
import { partOf } from '../content.js';
import { activityOf, planOf } from './activities.js';
import { type EarlierEdits, type Edit, editsOf, wholeDiffOf } from './edits.js';
import { OpenCalls } from './open-calls.js';

const BETWEEN_MESSAGES = '\n\n';

/** codex-acp ends a failed turn with `end_turn`, and the error as its text. Only the status of its thread tells. */
function isCodexFailure({ _meta: meta }: SessionUpdate): boolean | undefined {
  const thread = isRecord(meta?.codex) ? meta.codex.threadStatus : undefined;
  return isRecord(thread) ? thread.type === 'systemError' : undefined;
}

/** Gemini CLI words a change of its mode as a message. */
const MODE_UPDATE = /^\[MODE_UPDATE\] \w+$/;

/** Claude Code and OpenCode announce a call under a stand-in title, before the model has written its input. */
const isUnwritten = ({ status, rawInput }: ToolCallUpdate): boolean =>
  status === 'pending' && isRecord(rawInput) && Object.keys(rawInput).length === 0;

/** Turns what the agent says during a task, for one prompt or several, into the task's events. */
export class Transcript {
  /** All the text so far. The protocol does not tell commentary from the answer. */
  text = '';
  /** The agent has said, outside of the protocol's own means, that its turn failed. */
  failed = false;
  /** The newest prompt has called a tool, or has asked to. */
  usedTools = false;
  readonly openCalls = new OpenCalls();
  private messageId: string | undefined;
  private messageEnded = false;
  private readonly attachments: Part[] = [];
  private readonly calls = new Map<string, ToolCallUpdate>();
  /** By tool call, in the order in which they completed. */
  private readonly edits = new Map<string, Edit[]>();
  /** Where in the text the model's newest response begins. */
  private responseStart = 0;
  /** The agent has told its usage during the newest prompt, as Gemini CLI does after each whole response. */
  private toldUsage = false;
  private readonly declined = new Set<string>();

  constructor(
    private readonly taskId: string,
    private readonly workspace: string,
    private readonly earlier: EarlierEdits = { edits: [], startedAt: Date.now() },
  ) {}

  /** The model has finished a response to the newest prompt. */
  get hasResponded(): boolean {
    return this.usedTools || this.toldUsage;
  }

  get editsSoFar(): EarlierEdits {
    const { edits, startedAt } = this.earlier;
    return { edits: [...edits, ...[...this.edits.values()].flat()], startedAt };
  }

  eventsFor(update: SessionUpdate): BackendEvent[] {
    this.openCalls.heard(update);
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
        this.responseStart = this.text.length;
        this.toldUsage = true;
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
    this.openCalls.drop(call.toolCallId);
    return progress('', { ...activityOf(call), state: 'declined' });
  }

  beginPrompt(): void {
    this.messageEnded = true;
    this.responseStart = this.text.length;
    this.toldUsage = false;
    this.failed = false;
    this.usedTools = false;
    this.declined.clear();
    this.openCalls.overtake();
  }

  /** Gemini CLI stops with `end_turn` when its model's stream breaks off. All that tells is that the usage is missing. */
  lacksUsage(response: PromptResponse): boolean {
    const usage = 'usage' in response ? response.usage : undefined;
    return this.toldUsage
      ? this.text.length > this.responseStart
      : isRecord(usage) && usage.totalTokens === 0;
  }

  /** The artifacts of a task that has completed, with the answer first. */
  artifacts({ diff }: { diff: boolean }): BackendEvent[] {
    const { edits, startedAt } = this.editsSoFar;
    const text = diff ? wholeDiffOf(edits, this.workspace, startedAt) : '';
    const others = [
      { artifactId: 'diff', name: 'Changes', parts: text ? [{ text, mediaType: 'text/x-diff' }] : [] },
      { artifactId: 'attachments', name: 'Attachments', parts: this.attachments },
    ];
    return [
      this.chunk('', true),
      ...others.filter(({ parts }) => parts.length > 0).map((artifact) => ({ artifact, lastChunk: true })),
    ];
  }

  private said({ content, messageId, _meta: meta }: ContentChunk): BackendEvent[] {
    if (content.type !== 'text') this.attachments.push(partOf(content));
    if (content.type !== 'text' || content.text === '' || MODE_UPDATE.test(content.text)) return [];
    // Gemini CLI has asked its model again, and takes back what it had passed on of the broken response.
    if (meta?.reset === true) return [this.restart(content.text)];
    const isNew = messageId && this.messageId ? messageId !== this.messageId : this.messageEnded;
    this.messageId = messageId ?? undefined;
    this.messageEnded = false;
    return [this.chunk(isNew && this.text !== '' ? BETWEEN_MESSAGES + content.text : content.text, false)];
  }

  private called(update: ToolCallUpdate): BackendEvent[] {
    const before = this.calls.get(update.toolCallId);
    const call = this.merged(update);
    this.calls.set(call.toolCallId, { ...call, rawOutput: undefined });
    if (call.status !== 'completed') this.edits.delete(call.toolCallId);
    else if (before?.status !== 'completed' || update.content) this.edits.set(call.toolCallId, editsOf(call));
    if (!before) {
      this.messageEnded = true;
      this.responseStart = this.text.length;
    }
    if (isUnwritten(call)) return [];
    const title = call.title ?? 'a tool';
    const isRenamed = !before || isUnwritten(before) || before.title !== call.title;
    const hasMoved = before?.status !== call.status;
    const isNews = (isRenamed || hasMoved) && !this.declined.has(call.toolCallId);
    const activity = isNews ? activityOf(call) : undefined;
    if (call.status === 'failed') return progress(hasMoved ? `Failed: ${title}` : '', activity);
    return progress(isRenamed ? `Tool: ${title}` : '', activity);
  }

  private restart(text: string): BackendEvent {
    const kept = this.text.slice(0, this.responseStart);
    this.text = '';
    this.messageEnded = false;
    return this.chunk(kept === '' ? text : kept + BETWEEN_MESSAGES + text, false);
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
