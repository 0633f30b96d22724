import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { commandIn } from '../cli.fixture.js';

const LEDGER = fileURLToPath(new URL('../../plugins/postgres/ledger-backend.fixture.mjs', import.meta.url));

/** A home with a config whose agents note each turn as "<label>: <prompt>". "hold x" waits for `release('hold x')`. */
export function ledgerHome(env = {}) {
  const [home, folder] = [tempFolder(), tempFolder()];
  const file = join(home, 'a2a-router.config.json');
  const ledger = () =>
    existsSync(join(folder, 'ledger')) ? readFileSync(join(folder, 'ledger'), 'utf8').trim().split('\n') : [];
  return {
    home,
    file,
    ledger,
    ...commandIn(home, env),
    agent: (label, settings) => ({ backend: { use: LEDGER, folder, node: label }, ...settings }),
    write(agents, plugins = [], settings = {}) {
      const entry = { use: 'a2a-inbound', port: 0, agents: Object.keys(agents) };
      writeFileSync(
        file,
        JSON.stringify({ stateDir: 'state', agents, plugins: [entry, ...plugins], ...settings }),
      );
    },
    began: (line) => expect.poll(ledger).toContain(line),
    release: (prompt) => writeFileSync(join(folder, prompt), ''),
  };
}

export async function reach(client, id, state) {
  await expect.poll(async () => (await client.get(id)).status.state).toBe(`TASK_STATE_${state}`);
  return client.get(id);
}
