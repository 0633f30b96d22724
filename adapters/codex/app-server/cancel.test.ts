import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { appServersOf, patient, processesOf } from '../../../conformance/codex/codex.fixture.js';
import { deferred } from '../../../core/control/index.js';
import { answerOf, statusTextOf } from '../../../core/router.fixture.js';
import { DEADLINE, holdDeadline } from '../../kits/agent/ending.fixture.js';
import { serveCodex } from './codex.fixture.js';

/** For a test of some 30 turns, which take half a minute on a machine that is only a little busy. */
const MANY_TURNS = { timeout: 240_000 };

const sleepers = (rig, seconds) =>
  processesOf(rig).filter(({ command }) => command.trim().endsWith(`sleep ${seconds}`));

test.each(['workspace-write', 'danger-full-access'])(
  'under %s a cancel at any moment stops the command, and spares other tasks and the context',
  MANY_TURNS,
  async (sandbox) => {
    const wait = '$ while [ ! -e go ]; do sleep 0.1; done; touch bystander';
    // Codex comes back to the model after ten seconds, and an answer would end the task and its command.
    const script = async ({ prompt, toolOutputs }) => {
      if (prompt === wait && toolOutputs.length > 0) await done.promise;
      return 'default';
    };
    const done = deferred();
    const served = await serveCodex({ sandbox }, { script }, { concurrency: 2 });
    const { submit, send, cancel, reach, rig, workspace } = served;
    const bystander = await submit(wait);

    const moments = [0, 5, 20, 50, 90, 130, 170, 220, 280, 400].map((ms) => () => sleep(ms));
    const whileRunning = () => expect.poll(() => sleepers(rig, 5)).toHaveLength(1);
    for (const [n, moment] of [...moments, whileRunning].entries()) {
      const { id, contextId } = await submit(`$ sleep 5; touch late${n}`);
      await moment();
      const task = await cancel(id);
      expect([task.status.state, task.metadata.computationStopped]).toEqual([
        'TASK_STATE_CANCELED',
        undefined,
      ]);
      const followUp = await send('follow-up', { contextId });
      expect(answerOf(followUp)).toMatch(/follow-up$/);
      expect(followUp.metadata.historyLost).toBeUndefined();
    }

    await send('$ sleep 5.5; touch go');
    await expect.poll(() => readdirSync(workspace)).toContain('bystander');
    done.resolve();
    await reach(bystander.id, 'COMPLETED');
    expect(readdirSync(workspace).sort()).toEqual(['bystander', 'go']);
  },
);

test("a cancel stops a sub-agent's command too", async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    if (prompt !== 'delegate') return reply.command('sleep 40', { login: false });
    if (toolOutputs.length > 0) return new Promise(() => {});
    reply.spawnAgent('helper');
  };
  const { submit, cancel, rig } = await serveCodex({ sandbox: 'danger-full-access' }, { script });
  const { id } = await submit('delegate');
  await expect.poll(() => sleepers(rig, 40)).not.toEqual([]);
  expect(statusTextOf(await cancel(id))).toBe('The task was canceled.');
  await expect.poll(() => sleepers(rig, 40), { timeout: 10_000 }).toEqual([]);
});

test('the deadline stops the turn and its command, and names the setting', async () => {
  const passDeadline = holdDeadline();
  const { submit, reach, rig, workspace } = await serveCodex(
    { sandbox: 'workspace-write' },
    { script: patient },
    DEADLINE,
  );
  const { id } = await submit('$ touch began; sleep 40');
  await expect.poll(() => existsSync(join(workspace, 'began'))).toBe(true);
  passDeadline();
  expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(
    /^TURN_DEADLINE: .* 1000 seconds and was stopped.*deadlineSeconds/,
  );
  await expect.poll(() => sleepers(rig, 40), { timeout: 10_000 }).toEqual([]);
});

test(
  'a cancel just as the command starts stops it too, and leaves the workspace as it was',
  MANY_TURNS,
  async () => {
    let asked;
    const script = () => {
      asked.resolve();
      return 'default';
    };
    const { submit, cancel, rig, workspace } = await serveCodex({ sandbox: 'workspace-write' }, { script });
    for (let ms = 0; ms <= 90; ms += 3) {
      asked = deferred();
      const { id } = await submit('$ sleep 40');
      await asked.promise;
      await sleep(ms);
      await cancel(id);
      const running = processesOf(rig).filter(({ command }) => command.includes('sleep 40'));
      expect([ms, running, readdirSync(workspace)]).toEqual([ms, [], []]);
    }
    const { id } = await submit('$ sleep 40');
    await expect.poll(() => sleepers(rig, 40)).not.toEqual([]);
    await cancel(id);
    expect(readdirSync(workspace)).toEqual([]);
  },
);

test('a turn that was left behind while Codex hung does not disturb the next one', async () => {
  const { submit, cancel, get, reach, rig } = await serveCodex({ idleSeconds: 0.2 });
  const { id, contextId } = await submit('hold');
  await expect.poll(async () => answerOf(await get(id))).toBe('before ');
  const [{ pid }] = appServersOf(rig);
  process.kill(pid, 'SIGSTOP');
  expect((await cancel(id)).metadata.computationStopped).toBe('unknown');
  const next = await reach((await submit('$ sleep 1; echo whole', { contextId })).id, 'WORKING');
  process.kill(pid, 'SIGCONT');
  expect(answerOf(await reach(next.id, 'COMPLETED'))).toContain('whole');
});
