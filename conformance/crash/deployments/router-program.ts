import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { textAt } from '../../suite/wire/json.js';
import type { RouterNode, DeploymentSettings } from './deployment.js';
import { Program } from './program.js';

const MAIN = fileURLToPath(new URL('../../../cli/main.js', import.meta.url));

/** `a2a-router start`, with its config and its log in `folder`. */
export function routerProgram(folder: string, config: object, env: DeploymentSettings['env']): Program {
  const file = join(folder, 'a2a-router.config.json');
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, JSON.stringify(config, null, 2));
  return new Program([MAIN, 'start', '--json', '--config', file], env, join(folder, 'router.log'));
}

/** Nothing while the router is down, since its ports may then be anyone's. */
export function nodeOf({ pid, startupInfo }: Program): RouterNode[] {
  if (pid === undefined || startupInfo === undefined) return [];
  const originOf = (fact: string): string =>
    new URL(textAt(startupInfo, `facts.${fact}`).replace(/ .*/, '')).origin;
  return [{ pid, a2aUrl: originOf('Agent Card'), mcpUrl: `${originOf('MCP over HTTP')}/mcp` }];
}
