import pLimit from 'p-limit';
import { errors, type Host } from '../../core/index.js';
import { isFolder } from '../codex/app-server/index.js';
import { AgentProcess } from './agent-process.js';
import { Connection } from './connection.js';
import { acpErrors } from './errors.js';
import type { Settings } from './options.js';
import { Sessions } from './sessions.js';
import { StartedProcesses } from './started-processes.js';

export interface Agent {
  connection: Connection;
  sessions: Sessions;
  processes: StartedProcesses;
}

export interface Lease extends Agent {
  /** Ends a stale agent, if this was its last user. */
  release(): Promise<void>;
}

/** Keeps one agent process for all contexts, and starts another when it is next needed after that one has gone. */
export class WarmAgent {
  /** The newest agent that has started, which may have gone since. */
  current: Agent | undefined;
  private process: AgentProcess | undefined;
  private readonly oneAtATime = pLimit(1);
  private readonly leases = new Set<Lease>();
  private stopped = false;

  constructor(
    readonly settings: Settings,
    readonly host: Host,
  ) {}

  lease(): Promise<Lease> {
    return this.oneAtATime(async () => {
      const agent = await this.running();
      const { connection } = agent;
      const lease: Lease = {
        ...agent,
        release: async () => {
          this.leases.delete(lease);
          const isInUse = [...this.leases].some((other) => other.connection === connection);
          if (connection.stale && !isInUse)
            await connection.process.stop({ quickly: agent.sessions.allClosed });
        },
      };
      this.leases.add(lease);
      return lease;
    });
  }

  /** Starts the agent ahead of the next task, which tries again and reports the cause if this fails. */
  warmUp(): void {
    this.lease()
      .then((lease) => lease.release())
      .catch((err: unknown) => this.host.log.debug({ err }, 'the agent was not started ahead'));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    // Ending the process first also ends a start that hangs.
    await this.process?.stop();
    await this.oneAtATime(() => this.process?.stop());
  }

  private async running(): Promise<Agent> {
    const { settings, host } = this;
    if (this.current?.connection.isOpen) return this.current;
    const how = await this.process?.stop();
    const sdk = await import('@agentclientprotocol/sdk');
    this.assertWanted();
    if (!isFolder(settings.workspace)) throw acpErrors.workspaceGone();
    if (how !== undefined) host.log.info({ how }, 'starting the agent again');

    this.process = await AgentProcess.start(settings, host);
    this.assertWanted();
    const connection = new Connection(sdk, this.process, settings.startSeconds);
    await connection.greet();
    const { noise } = this.process;
    if (noise)
      host.log.warn({ noise }, 'the agent prints more than the protocol to stdout, which is ignored');
    this.current = {
      connection,
      sessions: new Sessions(connection, settings, host.log),
      processes: new StartedProcesses(this.process.identity),
    };
    return this.current;
  }

  private assertWanted(): void {
    if (this.stopped) throw errors.stoppedBeforeStart();
  }
}
