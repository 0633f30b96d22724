import type { Host } from '../../../core/index.js';
import { isFolder, type ReusableAgent } from '../../kits/agent/index.js';
import { acpErrors } from '../errors.js';
import type { Settings } from '../options.js';
import { Connection } from './connection.js';
import { environmentOf, startProgram } from './program.js';
import { Sessions } from './sessions.js';
import { StartedProcesses } from './started-processes.js';

/** For an agent that has had its chance to save its work. */
const QUICKLY = { terminateMs: 100 };

/** One running agent, with its sessions and the processes that it has started. */
export class Agent implements ReusableAgent {
  readonly sessions: Sessions;

  private constructor(
    readonly connection: Connection,
    settings: Settings,
    host: Host,
    readonly processes: StartedProcesses,
  ) {
    this.sessions = new Sessions(connection, settings, host.log);
  }

  static async start(settings: Settings, host: Host, signal: AbortSignal): Promise<Agent> {
    const sdk = await import('@agentclientprotocol/sdk');
    if (!isFolder(settings.workspace)) throw acpErrors.workspaceGone();
    const connection = new Connection(
      sdk,
      await startProgram(settings, host, signal),
      settings,
      environmentOf(settings, host),
    );
    await connection.greet();
    const { noise } = connection.output;
    if (noise)
      host.log.warn({ noise }, 'the agent prints more than the protocol to stdout, which is ignored');
    return new Agent(
      connection,
      settings,
      host,
      await StartedProcesses.of(connection.process, settings.preset?.ownCommands),
    );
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
