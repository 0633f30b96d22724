import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  appServersOf,
  CODEX_BIN,
  offlineCodex,
  patient,
  processesOf,
} from '../../../conformance/codex/codex.fixture.js';
import { reloadable } from '../../../core/members/reload.fixture.js';
import { answerOf } from '../../../core/router.fixture.js';
import { codexAppServer, endDetachedCodex } from './index.js';

test.each([false, true])(
  'a changed Codex finishes its turn, and gives its threads to the new one (detached: %s)',
  async (detached) => {
    const rig = await offlineCodex({ script: patient });
    const stateDir = join(rig.root, 'state');
    onTestFinished(async () => void (await endDetachedCodex(stateDir)));
    const config = (LABEL) => () => {
      const options = { bin: CODEX_BIN, workspace: rig.workspace, sandbox: 'workspace-write', detached };
      return {
        agents: {
          agent: { backend: codexAppServer({ ...options, env: { ...rig.env, LABEL } }), concurrency: 2 },
        },
      };
    };
    const { router, send, submit, settled, reload } = await reloadable(config('old'), stateDir);
    const [idle, busy] = [{ contextId: 'idle' }, { contextId: 'busy' }];
    await send('one', idle);
    const command = '$ touch began; until [ -e go ]; do sleep 0.1; done; echo "ran on $LABEL"';
    const [running, behind] = [await submit(command, busy), await submit('behind', busy)];
    await expect.poll(() => existsSync(join(rig.workspace, 'began'))).toBe(true);
    const [old] = appServersOf(rig);

    await reload();
    expect(appServersOf(rig)).toEqual([old]);
    await reload(config('new'));
    expect(appServersOf(rig)).toHaveLength(2);
    expect(processesOf(rig).some((one) => one.command.includes('until [ -e go ]'))).toBe(true);
    expect(answerOf(await send('two', idle))).toBe('one | two');

    writeFileSync(join(rig.workspace, 'go'), '');
    expect(answerOf(await settled(running.id))).toContain('ran on old');
    expect(answerOf(await settled(behind.id))).toBe(`${command} | behind`);
    expect(answerOf(await send('$ echo "ran on $LABEL"', busy))).toContain('ran on new');
    await expect.poll(() => appServersOf(rig).map(({ pid }) => pid === old.pid)).toEqual([false]);

    // The next router finds a detached Codex that a reload has started.
    const before = appServersOf(rig);
    await router.stop();
    await reloadable(config('new'), stateDir);
    expect(appServersOf(rig).map(({ pid }) => pid === before[0].pid)).toEqual([detached]);
  },
);

test('the cancel of a parked task spares the turns that finish on its old Codex', async () => {
  let release, began;
  const gate = new Promise((resolve) => (release = resolve));
  const script = async ({ prompt }, reply) => {
    if (prompt === 'limit')
      return reply.refuse(429, '', {
        error: { type: 'usage_limit_reached', resets_at: Math.floor(Date.now() / 1000) + 3600 },
      });
    began = true;
    await gate;
    return reply.say('Done.');
  };
  const rig = await offlineCodex({ script });
  const config = (LABEL) => () => {
    const backend = codexAppServer({ bin: CODEX_BIN, workspace: rig.workspace, env: { ...rig.env, LABEL } });
    return { agents: { agent: { backend, concurrency: 2, onLimit: 'wait' } } };
  };
  const { router, submit, get, settled, reload } = await reloadable(config('old'), join(rig.root, 'state'));
  const working = await submit('work');
  await expect.poll(() => began).toBe(true);
  const parked = await submit('limit');
  await expect.poll(async () => (await get(parked.id)).metadata.resumeAt).toBeDefined();
  await reload(config('new'));
  await router.cancelTask({ id: parked.id });
  release();
  expect((await settled(working.id)).status).toMatchObject({ state: 'TASK_STATE_COMPLETED' });
});
