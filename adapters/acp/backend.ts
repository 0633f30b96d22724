import {
  type Backend,
  type BackendDescription,
  type BackendEvent,
  errors,
  type Finding,
  hasCode,
  type Host,
  type Message,
  messageOf,
  type Saved,
} from '../../core/index.js';
import {
  endOrphans,
  fileRules,
  gitDiff,
  lapsedApproval,
  processes,
  removeSessions,
} from '../kits/agent/index.js';
import { type Installation, installationOf } from './agent/agents.js';
import { failed, findingsOf } from './check.js';
import { blocksOf, inputModesOf } from './content.js';
import { acpErrors, forOperator, notStarted } from './errors.js';
import { Job } from './job.js';
import { DEFAULTS, type Options, settingsOf } from './options.js';
import type { Preset } from './preset.js';
import type { AcpTurn, SavedContext, SavedTask } from './saved.js';

/** After a reload, the agent that had a parked task may be an older backend's, and still run its turns. */
const started = new Set<Installation>();

/** Runs each context as a session of one warm ACP agent. */
export class AcpBackend implements Backend<SavedTask, SavedContext> {
  readonly name: string;
  readonly plugins = [gitDiff()];
  /** No ACP agent outlives its turn's router. */
  readonly inspectQuestion = lapsedApproval;
  readonly steer: Backend<SavedTask, SavedContext>['steer'];
  /** Those that run, by task. */
  private readonly jobs = new Map<string, Job>();
  private installation: Installation | undefined;

  constructor(
    private readonly options: Options,
    private readonly preset?: Preset,
  ) {
    this.name = preset?.name ?? 'acp';
    if (preset?.steers)
      this.steer = ({ taskId }, { parts }) => this.jobs.get(taskId)?.steering.send(parts) ?? false;
  }

  async start(host: Host): Promise<void> {
    const installation = installationOf(settingsOf(this.options, host, this.preset), host);
    this.installation = installation;
    started.add(installation);
    await endOrphans(host);
    try {
      await installation.agents.use(async ({ sessions }) => {
        // A task reports this fault itself, and by then it may be mended.
        const session = await sessions.probe().catch((err: unknown) => {
          if (hasCode(err, 'ACP_LOGIN_REQUIRED')) host.log.warn(messageOf(err));
          else host.log.warn({ err }, 'the agent did not open a session');
        });
        installation.models = session?.model;
      });
    } catch (error) {
      throw forOperator(notStarted(error));
    }
  }

  async stop(): Promise<void> {
    if (!this.installation) return;
    await this.installation.agents.stop();
    started.delete(this.installation);
  }

  describe(): BackendDescription {
    const { agents, models, settings = this.options } = this.installation ?? {};
    const { workspace, mode, approver = DEFAULTS.approver, sandbox = DEFAULTS.sandbox } = settings;
    const info = agents?.all[0]?.connection.hello.agentInfo;
    const catalog = models?.offered.map((id) => ({
      id,
      isDefault: id === models.current,
      efforts: [],
      defaultEffort: undefined,
    }));
    const hasModels = catalog !== undefined && catalog.length > 0;
    return {
      description: `${this.preset?.title ?? info?.title ?? info?.name ?? 'An agent'}, at work in one workspace.`,
      inputModes: inputModesOf(agents?.takes),
      outputModes: ['text/plain', 'text/x-diff'],
      settings: ['workspace', 'diff', ...(hasModels ? ['model'] : [])],
      ...(hasModels && { models: catalog }),
      workspace,
      sandbox,
      network: true,
      showsLife: true,
      program: settings.command,
      facts: {
        ...(info && { Agent: `${info.name} ${info.version}` }),
        Workspace: workspace,
        Mode: mode ?? "the agent's own choice",
        Sandbox: sandbox === 'danger-full-access' ? sandbox : `${sandbox}, with the network open`,
        Approvals: `when the agent asks, granted by the ${approver}`,
      },
    };
  }

  validate({ parts }: Message): void {
    blocksOf(parts, this.installation?.agents.takes);
  }

  async *run(turn: AcpTurn): AsyncGenerator<BackendEvent> {
    if (!this.installation) throw acpErrors.neverSent();
    const job = new Job(this.installation, turn);
    this.jobs.set(turn.taskId, job);
    try {
      yield* job.run();
    } finally {
      job.steering.close();
      if (this.jobs.get(turn.taskId) === job) this.jobs.delete(turn.taskId);
    }
  }

  /** A session's replayed history does not say how its last turn ended, so it proves nothing. */
  recover({ saved, attempt, message }: AcpTurn): never {
    const sender = saved.task?.turn;
    // An answer also changes the message, in the middle of a turn, but then the attempt with it.
    const isOfEarlierTurn = sender?.attempt === attempt && sender.messageId !== message.messageId;
    throw saved.task && !isOfEarlierTurn ? errors.noProof() : acpErrors.neverSent();
  }

  async cancel({ task }: Saved<SavedTask>): Promise<void> {
    if (!task) return;
    const connection = [...started]
      .flatMap(({ agents }) => agents.all)
      .find((agent) => agent.connection.process.tag === task.process.tag)?.connection;
    const hasStopped = connection?.isOpen
      ? !connection.isPrompting(task.sessionId)
      : await processes.endTagged(task.process.tag);
    if (!hasStopped) throw errors.stopUnconfirmed();
  }

  async closeContext(saved: SavedContext | undefined): Promise<void> {
    if (!saved || !this.installation) return;
    const { agents, host } = this.installation;
    await Promise.all(agents.all.map(({ sessions }) => sessions.close(saved.sessionId)));
    await agents.end(saved.workspace);
    // A workspace in the state folder is this context's alone.
    if (fileRules.isWithin(saved.workspace, host.stateDir)) await removeSessions(host, saved.workspace);
  }

  /** A backend that has not been started runs an agent just for this. */
  async check(host?: Host): Promise<Finding[]> {
    if (this.installation) return findingsOf(this.installation);
    if (!host) throw new TypeError('A backend that has not been started needs a host to be checked.');
    let trial: Installation;
    try {
      trial = installationOf(settingsOf(this.options, host, this.preset), host);
    } catch (error) {
      return [failed('acp-workspace', error)];
    }
    return findingsOf(trial).finally(() => trial.agents.stop());
  }
}
