import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import writeFileAtomic from 'write-file-atomic';
import { textAt } from '../../suite/wire/json.js';
import type { RouterNode, DeploymentSettings } from './deployment.js';
import { Program } from './program.js';

const MAIN = fileURLToPath(new URL('../../../cli/main.js', import.meta.url));
const configIn = (folder: string): string => join(folder, 'a2a-router.config.json');

/** `a2a-router start`, with its config and its log in `folder`. */
export class RouterProgram extends Program {
  private reloads = 0;

  constructor(
    private readonly folder: string,
    private readonly config: DeploymentSettings['config'] & { stateDir?: string },
    env: DeploymentSettings['env'],
  ) {
    super([MAIN, 'start', '--json', '--config', configIn(folder)], env, join(folder, 'router.log'));
    mkdirSync(folder, { recursive: true });
    this.writeConfig();
  }

  /** Nothing while the router is down, since its ports may then be anyone's. */
  nodes(): RouterNode[] {
    const { pid, startupInfo } = this;
    if (pid === undefined || startupInfo === undefined) return [];
    const originOf = (fact: string): string =>
      new URL(textAt(startupInfo, `facts.${fact}`).replace(/ .*/, '')).origin;
    const [a2aUrl, mcpUrl] = [originOf('Agent Card'), `${originOf('MCP over HTTP')}/mcp`];
    return [{ pid, a2aUrl, mcpUrl, reload: () => this.reload(pid), usage: () => this.usage() }];
  }

  private reload(pid: number): void {
    this.reloads++;
    this.writeConfig();
    process.kill(pid, 'SIGHUP');
  }

  private async usage(): Promise<unknown> {
    const args = [MAIN, 'usage', '--json', '--config', configIn(this.folder)];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env: this.env })).stdout);
  }

  /** Each reload changes every agent's settings. */
  private writeConfig(): void {
    const changed = Object.entries(this.config.agents).map(
      ([name, agent]) => [name, { ...agent, maxQueued: 1000 + this.reloads }] as const,
    );
    writeFileAtomic.sync(
      configIn(this.folder),
      JSON.stringify({ ...this.config, agents: Object.fromEntries(changed) }, null, 2),
    );
  }
}
