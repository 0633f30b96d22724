import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reloadable } from '../../../../core/members/reload.fixture.js';
import { artifactOf, repository, shellBackend } from './git.fixture.js';
import { gitDiff } from './plugin.js';

test('turns on both sides of a reload know of each other in one workspace, and only then say so', async () => {
  const workspace = repository();
  const { router, send, submit, reload } = await reloadable(() => ({
    agents: { agent: { backend: shellBackend(workspace), concurrency: 2 } },
    plugins: [gitDiff()],
  }));
  const overReload = async (name, meanwhile) => {
    const { id } = await submit(`echo x > ${name}\nhold`);
    await expect.poll(() => existsSync(join(workspace, name))).toBe(true);
    await reload();
    const others = meanwhile ? [await send(meanwhile)] : [];
    return [await router.cancelTask({ id }), ...others];
  };
  const tasks = [...(await overReload('first', 'echo x > second')), ...(await overReload('alone'))];
  expect(tasks.map((task) => artifactOf(task, 'diff').metadata?.mayHoldOthersChanges)).toEqual([
    true,
    true,
    undefined,
  ]);
});
