import { expect, onTestFinished, test, vi } from 'vitest';
import { reloadable } from '../../core/members/reload.fixture.js';
import { echoBackend } from '../../core/router.fixture.js';

test('a reload prunes by its retentionDays only if it takes effect', async () => {
  const agents = { agent: { backend: echoBackend() } };
  const { send, get, reload } = await reloadable(() => ({ agents }));
  const { id } = await send('hi');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * 86_400_000 });
  onTestFinished(() => void vi.useRealTimers());
  const broken = {
    name: 'broken',
    start: () => send('meanwhile').then(() => Promise.reject(new Error('No.'))),
  };
  await expect(reload(() => ({ agents, retentionDays: 1, plugins: [broken] }))).rejects.toThrow('broken');
  expect((await get(id)).id).toBe(id);
  await reload(() => ({ agents, retentionDays: 1 }));
  await expect.poll(() => get(id).catch(({ code }) => code)).toBe('TASK_NOT_FOUND');
});
