import {
  type Activity,
  type Backend,
  type BackendDescription,
  type BackendEvent,
  errors,
  type Finding,
  type Host,
  type Message,
  type Question,
  type Saved,
} from '../../../core/index.js';
import {
  choicesOf,
  lapsedApproval,
  processes,
  removeLeftMountPoints,
  WarmAgent,
  watchMountPoints,
} from '../../kits/agent/index.js';
import { checkCodex, rethrowQuotingCodex } from '../client/findings.js';
import { describeCodex, validateMessage } from '../description.js';
import { codexErrors, notStarted } from '../errors.js';
import { assertWorkspace, type Options, settingsOf } from '../options.js';
import { codexPlugins } from '../plugins.js';
import { AppServer } from './app-server.js';
import { Detachment } from './detached.js';
import { halt } from './follow-turn.js';
import { Installation } from './installation.js';
import { Job } from './job.js';
import type { RouterTurn, SavedContext, SavedTask } from './saved.js';
import { findTurn } from './threads/evidence.js';

/** Runs each context as a thread of one warm `codex app-server`. */
export class CodexBackend implements Backend<SavedTask, SavedContext> {
  readonly name = 'codex-app-server';
  readonly plugins = codexPlugins();
  /** Those under way, by task. */
  private readonly jobs = new Map<string, Job>();
  private installation: Installation | undefined;
  private detachment: Detachment | undefined;

  constructor(private readonly options: Options) {}

  private get codex(): Installation {
    if (!this.installation) throw codexErrors.neverSent();
    return this.installation;
  }

  async start(host: Host): Promise<void> {
    const settings = settingsOf(this.options, host);
    const detachment = (this.detachment = new Detachment(host, settings));
    const codex = (this.installation = new Installation(
      host,
      settings,
      new WarmAgent(host, () => AppServer.start(settings, host, detachment)),
    ));
    await detachment.endUnwanted();
    await codex.warm
      .use((server) => codex.setUp(server))
      .catch(notStarted)
      .catch(rethrowQuotingCodex);
  }

  check(host: Host): Promise<Finding[]> {
    return checkCodex(this.options, host);
  }

  async stop(): Promise<void> {
    await this.installation?.warm.stop().finally(() => this.detachment?.release());
  }

  describe(): BackendDescription {
    const { options, installation } = this;
    const { profile, settings = options, loggedIn = true } = installation ?? {};
    const description = describeCodex(settings.workspace, options.sandbox, profile?.sandbox);
    const asks = (options.approvalPolicy ?? 'never') !== 'never';
    return {
      ...description,
      program: options.bin ?? 'codex',
      isDetached: options.detached,
      models: profile?.models,
      asksFirst: options.approvalPolicy === 'untrusted',
      facts: {
        ...description.facts,
        ...(asks && {
          Approvals: `${options.approvalPolicy ?? ''}, granted by the ${options.approver ?? 'caller'}`,
        }),
        ...(options.detached && { Detached: 'Codex outlives the router; `a2a-router stop` ends it.' }),
        ...(!loggedIn && { Account: 'none. Run `codex login`; the router need not be restarted.' }),
      },
    };
  }

  validate(message: Message): void {
    validateMessage(message);
  }

  run(turn: RouterTurn): AsyncGenerator<BackendEvent> {
    assertWorkspace(turn, this.codex.settings);
    return this.work(turn, 'run');
  }

  recover(turn: RouterTurn): AsyncGenerator<BackendEvent> {
    return this.work(turn, 'recover');
  }

  /** Only a detached Codex outlives its router, and still waits. */
  inspectQuestion(question: Question, saved: SavedTask | undefined): Activity | undefined {
    return AppServer.withTag(saved?.process ?? '') ? undefined : lapsedApproval(question);
  }

  steer({ taskId }: RouterTurn, { parts }: Message): Promise<boolean> | boolean {
    return this.jobs.get(taskId)?.steering.steer(parts) ?? false;
  }

  private async *work(turn: RouterTurn, method: 'run' | 'recover'): AsyncGenerator<BackendEvent> {
    const { host, settings } = this.codex;
    const removeMountPoints = watchMountPoints(host, choicesOf(turn, settings.workspace).workspace);
    const job = new Job(this.codex, turn);
    this.jobs.set(turn.taskId, job);
    try {
      yield* job[method]();
    } finally {
      this.jobs.delete(turn.taskId);
      job.steering.close();
      await removeMountPoints();
    }
  }

  async cancel({ task }: Saved<SavedTask>): Promise<'finished' | undefined> {
    if (!task) return undefined;
    const { host, warm } = this.codex;
    const hasStopped = await this.endWork(task);
    await removeLeftMountPoints(host);
    // Work that was seen to stop has done so, whether or not its record can be read.
    const found = await warm.use(({ connection }) => findTurn(connection, task)).catch(() => undefined);
    if (found?.status === 'completed') return 'finished';
    if (!hasStopped && found?.status !== 'failed') throw errors.stopUnconfirmed();
    return undefined;
  }

  /** Resolves with whether the work was seen to stop. */
  private async endWork(task: SavedTask): Promise<boolean> {
    const server = AppServer.withTag(task.process);
    if (!server) return processes.endTagged(task.process);

    // Even a turn that has ended may have sub-agents and commands at work.
    const found = await findTurn(server.connection, task);
    if (found) {
      const thread = await server.threads.rejoin(task, found, (await this.codex.setUp(server)).setup);
      await halt(thread).finally(() => server.threads.rest(thread));
    } else {
      await server.threads.find(task.threadId)?.halt();
    }
    return true;
  }

  closeContext(saved: SavedContext | undefined): void {
    const threads = this.codex.warm.current?.threads;
    const thread = saved && threads?.find(saved.threadId);
    if (thread) threads?.release(thread);
  }
}
