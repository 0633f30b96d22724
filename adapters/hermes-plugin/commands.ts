import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { installCommand } from '../kits/agent/index.js';
import { hermesHomeOf } from './home.js';

/** The folder of codex-a2a-gateway's plugin, so that Hermes' settings for it carry over. */
const NAME = 'codex-a2a-gateway';
const SOURCE = join(
  createRequire(import.meta.url).resolve('a2a-router/package.json'),
  '../adapters/hermes-plugin/plugin',
);

function isGatewayPlugin(folder: string): boolean {
  const manifest = join(folder, 'plugin.yaml');
  return (
    existsSync(manifest) && new RegExp(`^name: *["']?${NAME}\\b`, 'm').test(readFileSync(manifest, 'utf8'))
  );
}

export const installHermesPlugin = installCommand({
  name: 'install-hermes-plugin',
  description: 'install the plugin with which Hermes gives Codex long jobs',
  targets() {
    const home = hermesHomeOf(process.env);
    return [{ folder: join(home, 'plugins', NAME), source: SOURCE, isEarlierVersion: isGatewayPlugin }];
  },
  nextSteps: `Turn it on with:\n  hermes plugins enable ${NAME}\n  hermes tools enable codex_a2a --platform cli`,
});
