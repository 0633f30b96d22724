import { setTimeout as sleep } from 'node:timers/promises';
import { isSettled, isTerminal, type StreamResponse, type Task, textOf } from '../../../core/index.js';
import { type JsonObject, textAt } from '../../suite/wire/json.js';
import type { Caller, Status } from './caller.js';
import { answerIn, type Job, withoutRepeats } from './job.js';
import { allowing, type Call, type RetryingClient } from './retrying-client.js';
import { promptOf } from './plan.js';
import { TIMEOUT_MS, Violation } from '../violation.js';

const POLL_MS = 50;

/** A job's calls over A2A. */
export class A2aCaller implements Caller {
  constructor(
    private readonly job: Job,
    private readonly client: RetryingClient,
    private readonly webhookUrl: string,
  ) {}

  async send(operation: string): Promise<void> {
    const { plan, contextId } = this.job;
    const message = { messageId: plan.id, contextId, parts: [{ text: promptOf(plan) }] };
    const hasWebhook = plan.webhook === 'with-message';
    await this.post(operation, message, hasWebhook ? { url: this.webhookUrl } : undefined);
    this.job.isOwedWebhook ||= hasWebhook;
  }

  async settled(): Promise<Status> {
    for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline;) {
      const { status } = await this.read();
      if (isSettled(status.state)) return status;
      await sleep(POLL_MS);
    }
    throw new Violation('unsettled', 'The task neither ends nor asks.');
  }

  reply(operation: string, question: Status, key: string): Promise<void> {
    const { plan, taskId } = this.job;
    const parts = [{ text: `${plan.reply} ${textAt(question, 'message.parts.1.data.code')}` }];
    const metadata = { inReplyTo: question.message?.messageId };
    return this.post(operation, { messageId: key, taskId, parts, metadata });
  }

  steer(): Promise<void> {
    const { plan, taskId } = this.job;
    return this.post('steer', {
      messageId: `${plan.id}-steer`,
      taskId,
      parts: [{ text: promptOf(plan, 'steer') }],
    });
  }

  async cancel(): Promise<void> {
    await this.taskFrom('cancel', 'CancelTask').catch(allowing('TASK_NOT_CANCELABLE'));
  }

  read(): Promise<Task> {
    return this.taskFrom('get', 'GetTask');
  }

  /** A2A refuses a subscription to a task that has ended. */
  subscribe(): Promise<void> {
    const reader = this.eventReader('subscribe', false);
    return this.call('subscribe', 'SubscribeToTask', { id: this.job.taskId }, reader).catch(
      allowing('UNSUPPORTED_OPERATION'),
    );
  }

  async addWebhook(): Promise<void> {
    const params = { taskId: this.job.taskId, id: 'later', url: this.webhookUrl };
    await this.call('add webhook', 'CreateTaskPushNotificationConfig', params, () => () => true);
    this.job.isOwedWebhook = !isTerminal((await this.read()).status.state);
  }

  private post(operation: string, message: JsonObject, webhook?: JsonObject): Promise<void> {
    const { send } = this.job.plan;
    const returnImmediately = send === 'immediate';
    const params = {
      message: { role: 'ROLE_USER', ...message },
      configuration: { returnImmediately, taskPushNotificationConfig: webhook },
    };
    const method = send === 'stream' ? 'SendStreamingMessage' : 'SendMessage';
    const name = send === 'stream' ? `${operation} (stream)` : operation;
    return this.call(name, method, params, this.eventReader(name, returnImmediately));
  }

  private taskFrom(operation: string, method: string): Promise<Task> {
    return new Promise((resolve, reject) => {
      this.call(operation, method, { id: this.job.taskId }, (calledAt) => (task) => {
        this.job.seeTask(operation, calledAt, task as Task);
        resolve(task as Task);
        return true;
      }).catch(reject);
    });
  }

  /** Puts the answer together as a client would, and reads on until the task ends or asks. */
  private eventReader(via: string, onlyFirst: boolean): Call['reader'] {
    const { job } = this;
    return (calledAt) => {
      let text = '';
      return (result) => {
        const event = result as StreamResponse;
        if ('message' in event)
          throw new Violation('wrong-result', 'A message came in place of a task.', event);
        if ('task' in event) {
          text = answerIn(event.task);
          job.seeTask(via, calledAt, event.task);
          return onlyFirst || isSettled(event.task.status.state);
        }
        if ('statusUpdate' in event) {
          const { taskId, status } = event.statusUpdate;
          job.see({ via, calledAt, taskId, status });
          return isSettled(status.state);
        }
        const { taskId, artifact, append, lastChunk } = event.artifactUpdate;
        text = (append ? text : '') + textOf(artifact.parts);
        if (lastChunk) job.see({ via, calledAt, taskId, answer: withoutRepeats(text) });
        return false;
      };
    };
  }

  private call(operation: string, method: string, params: JsonObject, reader: Call['reader']): Promise<void> {
    const url: Call['url'] = ({ a2aUrl }) => `${a2aUrl}/agents/${this.job.plan.agent}/`;
    return this.client.call({ operation: `a2a ${operation}`, url, method, params, reader });
  }
}
