import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ledgerHome } from '../cli/commands/reload.fixture.js';
import { answerOf } from '../core/router.fixture.js';

const STORAGE = new URL('../dist/core/control/default-storage.js', import.meta.url);

test('a store that a TypeScript config defines is kept by a reload, unless its code has changed', async () => {
  const rig = ledgerHome();
  const write = (label, folder = 'stateDir') =>
    writeFileSync(
      join(rig.home, 'a2a-router.config.ts'),
      `import { defaultStorage } from '${STORAGE.pathname}';
      const store = { name: 'own', storage: async ({ stateDir }) => defaultStorage(${folder}) };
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
});
