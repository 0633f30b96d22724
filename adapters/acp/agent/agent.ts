import type { Host } from '../../../core/index.js';
import { isFolder, type ReusableAgent, WarmAgent } from '../../kits/agent/index.js';
import { acpErrors } from '../errors.js';
import type { Settings } from '../options.js';
import { Connection } from './connection.js';
import { startProgram } from './program.js';
import { Sessions } from './sessions.js';
import { StartedProcesses } from './started-processes.js';

/** For an agent that has had its chance to save its work. */
const QUICKLY = { terminateMs: 100 };

/** One running agent, with its sessions and the processes that it has started. */
export class Agent implements ReusableAgent {
  readonly sessions: Sessions;
  readonly processes: StartedProcesses;

  private constructor(
    readonly connection: Connection,
    settings: Settings,
    host: Host,
  ) {
    this.sessions = new Sessions(connection, settings, host.log);
    this.processes = new StartedProcesses(connection.process);
  }

  static async start(settings: Settings, host: Host, signal: AbortSignal): Promise<Agent> {
    const sdk = await import('@agentclientprotocol/sdk');
    if (!isFolder(settings.workspace)) throw acpErrors.workspaceGone();
    const connection = new Connection(sdk, await startProgram(settings, host, signal), settings.startSeconds);
    await connection.greet();
    const { noise } = connection.output;
    if (noise)
      host.log.warn({ noise }, 'the agent prints more than the protocol to stdout, which is ignored');
    return new Agent(connection, settings, host);
  }

  get isOpen(): boolean {
    return this.connection.isOpen;
  }

  get stale(): boolean {
    return this.connection.stale;
  }

  stop(): Promise<string> {
    return this.connection.process.stop(this.stale && this.sessions.allClosed ? QUICKLY : {});
  }
}

/** What the tasks of one started backend share. */
export interface Installation {
  host: Host;
  settings: Settings;
  warm: WarmAgent<Agent>;
}

export function installationOf(settings: Settings, host: Host): Installation {
  return { host, settings, warm: new WarmAgent(host, (signal) => Agent.start(settings, host, signal)) };
}
