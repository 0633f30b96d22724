import { setTimeout as sleep } from 'node:timers/promises';
import { isTerminal } from '../../../core/index.js';
import { watch } from '../../suite/waiting.js';
import { A2aCaller } from './a2a-caller.js';
import type { Caller, Status } from './caller.js';
import type { Job } from './job.js';
import { allowing, type RetryingClient, Refusal } from './retrying-client.js';
import { McpCaller } from './mcp-caller.js';
import type { Testbed } from '../testbed/testbed.js';
import { TIMEOUT_MS, Violation } from '../violation.js';

/** A message comes too late if a cancel, or the end of the task, has overtaken it. */
const TOO_LATE = ['UNSUPPORTED_OPERATION', 'INVALID_TASK_STATE'];

/** Does what a job's plan says, and retries as a careful caller would. */
export class JobRunner {
  private readonly a2a: A2aCaller;
  private readonly caller: Caller;

  constructor(
    readonly job: Job,
    private readonly client: RetryingClient,
    private readonly testbed: Testbed,
  ) {
    const { id, agent, webhookFailsOnce } = job.plan;
    this.a2a = new A2aCaller(job, client, testbed.webhooks.open(id, job.webhookEvents, webhookFailsOnce));
    this.caller = agent === 'codex' ? this.a2a : new McpCaller(job, client);
  }

  /** Resolves once the task has ended. */
  run(): Promise<void> {
    const { plan, named } = this.job;
    const follow = async (): Promise<unknown> => {
      await named.promise;
      return Promise.all([
        this.answerQuestions(),
        plan.subscribes && this.a2a.subscribe(),
        plan.webhook === 'later' && this.a2a.addWebhook(),
        plan.steerMs !== undefined && this.steerAfter(plan.steerMs),
        plan.cancelMs !== undefined && this.cancelAfter(plan.cancelMs),
      ]);
    };
    return this.withEvidence(async () => {
      await Promise.all([this.caller.send('send'), plan.sendsTwice && this.caller.send('resend'), follow()]);
    });
  }

  /** Reads the task as it stands. */
  read(): Promise<void> {
    return this.withEvidence(async () => {
      const task = await this.a2a.read();
      this.job.final ??= task;
    });
  }

  resend(): Promise<void> {
    return this.withEvidence(() => this.caller.send('resend'));
  }

  private async answerQuestions(): Promise<void> {
    const { plan } = this.job;
    for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline;) {
      const status = await this.caller.settled();
      if (isTerminal(status.state)) return;
      await sleep(plan.replyMs);
      await (plan.reply === 'never' ? this.cancel() : this.reply(status));
    }
    throw new Violation('unsettled', 'The task keeps asking.');
  }

  private async reply(question: Status): Promise<void> {
    const { job, caller } = this;
    const key = `${job.plan.id}-reply-${++job.replies}`;
    await Promise.all([
      caller.reply('reply', question, key).catch(allowing(...TOO_LATE)),
      job.plan.sendsTwice && caller.reply('resend', question, key).catch(allowing(...TOO_LATE)),
    ]);
  }

  private async steerAfter(delayMs: number): Promise<void> {
    const { job, caller } = this;
    const steer = async (): Promise<void> => {
      await caller.steer();
      job.isSteered = true;
    };
    await sleep(delayMs);
    await Promise.all([
      steer().catch(allowing(...TOO_LATE)),
      job.plan.sendsTwice && steer().catch(allowing(...TOO_LATE)),
    ]);
  }

  /** A command that hangs is canceled once it runs, so that there is a process to end. */
  private async cancelAfter(delayMs: number): Promise<void> {
    const { job, client, testbed } = this;
    const { id, hangs, command } = job.plan;
    const isDue = (): boolean =>
      job.hasEnded || client.signal.aborted || testbed.ledger.count(id, 'command') > 0;
    if (hangs && command) await watch(isDue, Boolean, TIMEOUT_MS);
    await sleep(delayMs);
    await this.cancel();
  }

  private cancel(): Promise<void> {
    this.job.cancelSent = true;
    return this.caller.cancel();
  }

  private async withEvidence(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const evidence = this.job.evidence();
      if (error instanceof Violation) throw new Violation(error.check, error.message, evidence);
      if (!(error instanceof Refusal)) throw error;
      if (error.reason === 'TASK_NOT_FOUND')
        throw new Violation('lost', 'An acknowledged task does not exist.', evidence);
      throw new Violation('refused', error.message, { refusal: error.details, ...evidence });
    }
  }
}
