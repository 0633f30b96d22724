import type { SessionUpdate } from '@agentclientprotocol/sdk';
import type { BackendEvent } from '../../../core/index.js';

declare module '../../../core/index.js' {
  interface Activities {
    /** The agent has gone on, and never told how the step with this id ended. It no longer counts as running. */
    unawaited: { kind: 'unawaited'; id: string; state: 'unknown' };
  }
}

/** The tool calls that have not reported their end. Each one keeps its turn from counting as stalled. */
export class OpenCalls {
  private readonly newest = new Set<string>();
  /** The model has spoken since the last news of these, or has had another prompt. */
  private readonly overtaken = new Set<string>();

  get hasOvertaken(): boolean {
    return this.overtaken.size > 0;
  }

  heard(update: SessionUpdate): void {
    const { sessionUpdate: kind } = update;
    if (kind === 'agent_message_chunk' || kind === 'agent_thought_chunk') this.overtake();
    if (kind !== 'tool_call' && kind !== 'tool_call_update') return;
    const { toolCallId, status } = update;
    const wasOpen = this.overtaken.delete(toolCallId) || this.newest.delete(toolCallId);
    const isOpen = status
      ? status === 'pending' || status === 'in_progress'
      : wasOpen || kind === 'tool_call';
    if (isOpen) this.newest.add(toolCallId);
  }

  /** Its permission was refused. */
  drop(toolCallId: string): void {
    this.newest.delete(toolCallId);
    this.overtaken.delete(toolCallId);
  }

  overtake(): void {
    for (const id of this.newest) this.overtaken.add(id);
    this.newest.clear();
  }

  /** For when no command of the agent runs any more. */
  giveUpOvertaken(): BackendEvent[] {
    const ids = [...this.overtaken];
    this.overtaken.clear();
    return ids.map((id) => ({ activity: { kind: 'unawaited', id, state: 'unknown' } }));
  }
}
