import {
  handleOf,
  type Job as ToolJob,
  type JobState,
  taskIdOf,
} from '../../../adapters/mcp-outbound/index.js';
import { isSettled, type TaskState } from '../../../core/index.js';
import { at, type JsonObject, textAt } from '../../suite/wire/json.js';
import type { Caller, Status } from './caller.js';
import { type Job, withoutRepeats } from './job.js';
import { type RetryingClient, Refusal } from './retrying-client.js';
import { promptOf } from './plan.js';
import { TIMEOUT_MS, Violation } from '../violation.js';

const STATES: Record<JobState, TaskState> = {
  queued: 'TASK_STATE_SUBMITTED',
  submitted: 'TASK_STATE_WORKING',
  working: 'TASK_STATE_WORKING',
  outcome_unknown: 'TASK_STATE_WORKING',
  input_required: 'TASK_STATE_INPUT_REQUIRED',
  completed: 'TASK_STATE_COMPLETED',
  failed: 'TASK_STATE_FAILED',
  canceled: 'TASK_STATE_CANCELED',
  rejected: 'TASK_STATE_REJECTED',
};

/** What stands between the answers of a task's turns. */
const TURN_HEADING = /^\[[A-Z].*\]$/gm;

/** An unknown outcome is final once the job has a `result_id`. */
function statusOf({ state, result_id, updated_at }: ToolJob): Status {
  const hasGivenUp = state === 'outcome_unknown' && result_id !== null;
  return { state: hasGivenUp ? 'TASK_STATE_FAILED' : STATES[state], timestamp: updated_at };
}

/** A job's calls over MCP's Streamable HTTP, where the router keeps no sessions. */
export class McpCaller implements Caller {
  constructor(
    private readonly job: Job,
    private readonly client: RetryingClient,
  ) {}

  private get handle(): string {
    return handleOf(this.job.taskId ?? '');
  }

  private get mode(): string {
    return this.job.plan.send === 'blocking' ? 'sync' : 'async';
  }

  async send(operation: string): Promise<void> {
    const { plan, contextId } = this.job;
    const input = { message: promptOf(plan), idempotency_key: plan.id, context_id: contextId };
    await this.tool(operation, 'chat', { ...input, mode: this.mode });
  }

  async settled(): Promise<Status> {
    for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline;) {
      const status = await this.tool('wait', 'task_wait', { task_id: this.handle, timeout: 5 });
      if (isSettled(status.state)) return status;
    }
    throw new Violation('unsettled', 'The job neither ends nor asks.');
  }

  async reply(operation: string, _question: Status, key: string): Promise<void> {
    const input = { message: this.job.plan.reply, idempotency_key: key, task_id: this.handle };
    await this.tool(operation, 'chat', { ...input, mode: this.mode });
  }

  async steer(): Promise<void> {
    const { plan } = this.job;
    const input = {
      message: promptOf(plan, 'steer'),
      idempotency_key: `${plan.id}-steer`,
      task_id: this.handle,
    };
    await this.tool('steer', 'chat', { ...input, mode: this.mode });
  }

  async cancel(): Promise<void> {
    await this.tool('cancel', 'task_cancel', { task_id: this.handle });
  }

  private tool(operation: string, suffix: string, input: JsonObject): Promise<Status> {
    return new Promise((resolve, reject) => {
      const reader = (calledAt: number) => (result: unknown) => {
        const content = at(result, 'structuredContent');
        if (at(content, 'bridge_task_id') === undefined) {
          const reason = textAt(content, 'error.code').toUpperCase();
          throw new Refusal(reason, at(content, 'retryable') === true, result);
        }
        const shown = content as ToolJob;
        const status = statusOf(shown);
        const answer =
          shown.state === 'completed' ? withoutRepeats(shown.result.replace(TURN_HEADING, '')) : undefined;
        this.job.see({
          via: `mcp ${operation}`,
          calledAt,
          taskId: taskIdOf(shown.bridge_task_id),
          status,
          answer,
        });
        resolve(status);
        return true;
      };
      const params = { name: `${this.job.plan.agent}_${suffix}`, arguments: input };
      this.client
        .call({
          operation: `mcp ${operation}`,
          url: ({ mcpUrl }) => mcpUrl,
          method: 'tools/call',
          params,
          reader,
        })
        .catch(reject);
    });
  }
}
