import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { FAR_HOST, privateAuthority, tunnels } from '../../adapters/a2a-peer/access/gates.fixture.js';
import { commandIn } from '../../cli/cli.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { AUDIENCE, bearer, startProvider } from './provider.fixture.js';

test('the command reaches a provider through HTTPS_PROXY, if it trusts its certificate', async () => {
  const { caFile, tls } = privateAuthority();
  const provider = await startProvider({
    server: createServer(tls),
    issuerOf: (url) => `https://${FAR_HOST}:${new URL(url).port}`,
  });
  const proxy = await tunnels();
  const home = tempFolder();
  writeFileSync(join(home, 'idle.mjs'), "export default () => ({ name: 'idle', run: () => [] });");
  const config = {
    stateDir: 'state',
    agents: { agent: { backend: { use: './idle.mjs' } } },
    plugins: [
      { use: 'a2a-inbound', port: 0, agents: ['agent'] },
      { use: 'jwt-auth', issuer: provider.issuer, audience: AUDIENCE },
    ],
  };
  const file = join(home, 'a2a-router.config.json');
  writeFileSync(file, JSON.stringify(config));
  const { run, start } = commandIn(home, { HTTPS_PROXY: process.env.HTTPS_PROXY });

  expect((await run(['doctor', '--config', file])).stdout).toMatch(/Cannot read https:.*UNABLE_TO_VERIFY/);
  const { url } = await start(['--config', file], { env: { NODE_EXTRA_CA_CERTS: caFile } });
  const task = await rpcClient(url, bearer(await provider.sign())).send('hello');
  expect(task.status.state).toBe('TASK_STATE_COMPLETED');
  expect(new Set(proxy.asked.map(({ target }) => target))).toEqual(new Set([new URL(provider.issuer).host]));
});
