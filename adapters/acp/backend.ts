import type { PromptCapabilities } from '@agentclientprotocol/sdk';
import {
  type Backend,
  type BackendDescription,
  type BackendEvent,
  errors,
  type Finding,
  type Host,
  type Message,
  type Saved,
} from '../../core/index.js';
import { endOrphans, gitDiff } from '../kits/agent/index.js';
import { type Agent, type Installation, installationOf } from './agent/agent.js';
import { endAgent } from './agent/program.js';
import { failed, findingsOf } from './check.js';
import { blocksOf, inputModesOf } from './content.js';
import { acpErrors, forOperator, notStarted } from './errors.js';
import { Job } from './job.js';
import { DEFAULTS, type Options, settingsOf } from './options.js';
import type { Preset } from './preset.js';
import type { AcpTurn, SavedContext, SavedTask } from './saved.js';

/** Runs each context as a session of one warm ACP agent. */
export class AcpBackend implements Backend<SavedTask, SavedContext> {
  readonly name: string;
  readonly plugins = [gitDiff()];
  private installation: Installation | undefined;

  constructor(
    private readonly options: Options,
    private readonly preset?: Preset,
  ) {
    this.name = preset?.name ?? 'acp';
  }

  private get agent(): Agent | undefined {
    return this.installation?.warm.current;
  }

  private get takes(): PromptCapabilities | undefined {
    return this.agent?.connection.capabilities.promptCapabilities;
  }

  async start(host: Host): Promise<void> {
    this.installation = installationOf(settingsOf(this.options, host, this.preset), host);
    await endOrphans(host);
    try {
      (await this.installation.warm.lease()).release();
    } catch (error) {
      throw forOperator(notStarted(error));
    }
  }

  async stop(): Promise<void> {
    await this.installation?.warm.stop();
  }

  /** It names no `sandbox`, since the protocol does not tell of one. The router then assumes the widest. */
  describe(): BackendDescription {
    const { workspace, mode, approver = DEFAULTS.approver } = this.installation?.settings ?? this.options;
    const info = this.agent?.connection.hello.agentInfo;
    return {
      description: `${info?.title ?? info?.name ?? 'An agent'}, at work in one workspace.`,
      inputModes: inputModesOf(this.takes),
      outputModes: ['text/plain', 'text/x-diff'],
      settings: ['workspace', 'diff'],
      workspace,
      facts: {
        ...(info && { Agent: `${info.name} ${info.version}` }),
        Workspace: workspace,
        Mode: mode ?? "the agent's own choice",
        Sandbox: "the agent's own, if it has one",
        Approvals: `when the agent asks, granted by the ${approver}`,
      },
    };
  }

  validate({ parts }: Message): void {
    blocksOf(parts, this.takes);
  }

  run(turn: AcpTurn): AsyncGenerator<BackendEvent> {
    if (!this.installation) throw acpErrors.neverSent();
    return new Job(this.installation, turn).run();
  }

  /** A session's replayed history does not say how its last turn ended, so it proves nothing. */
  recover({ saved }: AcpTurn): never {
    throw saved.task ? errors.noProof() : acpErrors.neverSent();
  }

  async cancel({ task }: Saved<SavedTask>): Promise<void> {
    if (!task) return;
    const connection = this.agent?.connection;
    const hasStopped =
      connection?.isOpen && connection.process.tag === task.process.tag
        ? !connection.isPrompting(task.sessionId)
        : await endAgent(task.process);
    if (!hasStopped) throw errors.stopUnconfirmed();
  }

  async closeContext(saved: SavedContext | undefined): Promise<void> {
    if (saved) await this.agent?.sessions.close(saved.sessionId);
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
    return findingsOf(trial).finally(() => trial.warm.stop());
  }
}
