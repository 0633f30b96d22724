import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scriptedAgent } from '../adapters/acp/acp.fixture.js';
import { ledgerHome, reach } from '../cli/commands/reload.fixture.js';
import { answerOf } from '../core/router.fixture.js';

const STORAGE = new URL('../dist/core/control/default-storage.js', import.meta.url);

test.each([
  [
    'as an object',
    (folder) => `{ name: 'own', storage: async ({ stateDir }) => defaultStorage(${folder} ?? stateDir) }`,
  ],
  [
    'with a factory',
    (folder) => `defineFactory(Type.Object({ folder: Type.Any() }), ({ folder }) => ({
      name: 'own', storage: async ({ stateDir }) => defaultStorage(folder ?? stateDir) }))({ folder: ${folder} })`,
  ],
])(
  'a store that a TypeScript config defines %s is kept by a reload, unless it has changed',
  async (_how, store) => {
    const rig = ledgerHome();
    const write = (label, folder = 'null') =>
      writeFileSync(
        join(rig.home, 'a2a-router.config.ts'),
        `import { defaultStorage } from '${STORAGE.pathname}';
      import { defineFactory, Type } from 'a2a-router';
      const store = ${store(folder)};
      const plugins = [store, { use: 'a2a-inbound', port: 0, agents: ['a'] }];
      export default { stateDir: 'state', agents: { a: ${JSON.stringify(rig.agent(label))} }, plugins };`,
      );
    write('old');
    const router = await rig.start();
    write('new');
    const { status, stdout } = await rig.run(['reload']);
    expect([status, stdout]).toEqual([0, expect.not.stringMatching(/restarted +plugin +own/)]);
    await expect.poll(() => router.stderr).toContain('the store stays as it is');
    expect(answerOf(await router.client.send('hi'))).toBe('new: hi');
    write('new', "'elsewhere'");
    expect((await rig.run(['reload'])).stderr).toContain('"own" gives the store');
  },
);

test("a new `use` of a module in an agent's workspace is refused before that has run", async () => {
  const [rig, { options, workspace }] = [ledgerHome(), scriptedAgent([], { sandbox: 'workspace-write' })];
  const agents = { a: { backend: { use: 'acp', ...options } } };
  rig.write(agents);
  await rig.start();
  const [use, ran] = [join(workspace, 'plugin.mjs'), join(rig.home, 'ran')];
  writeFileSync(
    use,
    `(await import('node:fs')).writeFileSync('${ran}', ''); export default () => ({ name: 'p' });`,
  );
  rig.write(agents, [{ use }]);
  expect((await rig.run(['reload'])).stderr).toMatch(/^UNTRUSTED_CONFIG/);
  expect(existsSync(ran)).toBe(false);
});

test('after a kill in mid-reload, the agents of both configs are ended, and no prompt is sent twice', async () => {
  const [rig, agent] = [ledgerHome(), scriptedAgent([], { sandbox: 'danger-full-access' })];
  const write = (...traits) => {
    const backend = { use: 'acp', ...agent.options, args: [...agent.options.args, ...traits] };
    rig.write({ a: { backend, concurrency: 1 } });
  };
  write();
  const first = await rig.start();
  const held = await first.client.submit('hold');
  await agent.prompted(1);
  const queued = await first.client.submit('say next');
  write('mute', 'stubborn');
  const reload = rig.begin(['reload']);
  await expect.poll(agent.processes).toHaveLength(2);
  first.child.kill('SIGKILL');
  expect((await reload.exited).stderr).toMatch(/^ROUTER_GONE/);

  write();
  const { client } = await rig.start();
  expect((await reach(client, held.id, 'FAILED')).metadata.errorCode).toBe('outcome_unknown');
  await reach(client, queued.id, 'COMPLETED');
  expect([agent.heard('session/prompt').length, agent.processes().length]).toEqual([2, 1]);
});
