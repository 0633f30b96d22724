import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commandFor } from '../../cli/cli.fixture.js';
import { offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { flakyStore } from '../../core/router.fixture.js';
import { confined, plant, probingCodex } from './sandbox/reach.fixture.js';

test('a turn waits for a store that is away while its sandbox is worked out', async () => {
  let calls = 0;
  let hasStarted = false;
  const plugins = [flakyStore(['records'], () => hasStarted && calls++ === 0)];
  const { run } = await confined(
    await probingCodex(),
    'codex-app-server',
    { sandbox: 'read-only' },
    { plugins },
  );
  hasStarted = true;
  expect([await run('echo hello'), calls > 1]).toEqual([expect.stringContaining('hello'), true]);
});

test("a mount point stays while another router has a turn in the workspace, and goes with the last turn's end", async () => {
  const rig = await offlineCodex();
  const start = (name) =>
    commandFor(rig, {
      A2A_ROUTER_SANDBOX: 'workspace-write',
      A2A_ROUTER_STATE_DIR: join(rig.root, name),
    }).start();
  const routers = [await start('first'), await start('second')];
  const ids = [];
  for (const [at, { client }] of routers.entries()) {
    ids.push((await client.submit(`hold ${at}`)).id);
    await expect.poll(() => rig.model.requests).toHaveLength(at + 1);
  }
  const mountPoint = join(rig.workspace, '.codex');
  mkdirSync(mountPoint);
  for (const [at, { client }] of routers.entries()) {
    await client.call('CancelTask', { id: ids[at] });
    expect(existsSync(mountPoint)).toBe(at === 0);
  }
});

test("a database's passing journal is no mount, and its other files are denied", async () => {
  const rig = await probingCodex();
  const { run } = await confined(rig, 'codex-app-server', {});
  const files = ['', '-wal', '-shm', '.bak', '-journal'].map((suffix) =>
    plant(join(rig.home, `new_1.sqlite${suffix}`), `text${suffix};`),
  );
  expect((await run(`cat ${files.join(' ')}`)).match(/text\S*;/g)).toEqual(['text-journal;']);
});
