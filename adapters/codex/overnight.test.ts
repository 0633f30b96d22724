import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { textOf } from '../../core/index.js';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../index.js';
import { repository } from '../kits/agent/diffs/git.fixture.js';

const HOUR = 3_600_000;
const patchOf = (task) => textOf(task.artifacts.find(({ artifactId }) => artifactId === 'diff')?.parts);
const usageLimit = (reply, at) =>
  reply.refuse(429, '', { error: { type: 'usage_limit_reached', resets_at: Math.floor(at / 1000) } });

async function start(factory, rig, agent = {}) {
  const backend = factory({
    bin: CODEX_BIN,
    workspace: rig.workspace,
    env: rig.env,
    sandbox: 'workspace-write',
  });
  return startRouter({ backend, ...agent }, { stateDir: join(rig.root, 'state') });
}

describe.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s', (_name, factory) => {
  test('tells limits, quota, overload and a full context apart, and names a reset time', async () => {
    const [soon, far] = [Date.now() + 60_000, Date.now() + 80 * HOUR];
    const cases = {
      soon: [(reply) => usageLimit(reply, soon), 'provider_usage_limit', soon],
      far: [(reply) => usageLimit(reply, far), 'provider_usage_limit', far],
      quota: [(reply) => reply.fail('insufficient_quota'), 'provider_usage_limit'],
      rate: [(reply) => reply.fail('rate_limit_exceeded'), 'provider_rate_limited'],
      429: [(reply) => reply.refuse(429), 'provider_rate_limited'],
      overload: [(reply) => reply.fail('server_is_overloaded'), 'provider_unavailable'],
      500: [(reply) => reply.refuse(500), 'provider_unavailable'],
      context: [(reply) => reply.fail('context_length_exceeded'), 'context_window_exceeded'],
    };
    const rig = await offlineCodex({ script: ({ prompt }, reply) => cases[prompt][0](reply) });
    const { send } = await start(factory, rig);
    for (const [prompt, [, code, resetsAt]] of Object.entries(cases)) {
      const task = await send(prompt);
      // Codex tells the time to the minute.
      const expected = resetsAt && new Date(Math.floor(resetsAt / 60_000 + 1) * 60_000).toISOString();
      expect([prompt, task.metadata.errorCode, task.metadata.resetsAt]).toEqual([prompt, code, expected]);
      if (expected) expect(statusTextOf(task)).toContain(expected);
    }
  });

  test('waits out a limit over a restart, in the same thread, with one patch and all of its tokens', async () => {
    const script = ({ prompt, toolOutputs }, reply) => {
      if (toolOutputs.length === 0)
        return reply.command(`echo ran >> ${prompt === 'job' ? 'before' : 'after'}`, { login: false });
      return prompt === 'job' ? usageLimit(reply, Date.now() + HOUR) : 'default';
    };
    const rig = await offlineCodex({ script });
    repository('', rig.workspace);
    const first = await start(factory, rig, { onLimit: 'wait' });
    const { id } = await first.submit('job');
    await expect.poll(async () => (await first.get(id)).metadata.resumeAt).toBeDefined();
    await first.router.stop();

    const task = await (await start(factory, rig, { onLimit: 'wait' })).send('Now.', { taskId: id });
    expect(answerOf(task)).toMatch(/^job \| A limit .* Continue .*Now\.$/s);
    expect(patchOf(task)).toMatch(/b\/after.*b\/before/s);
    expect(readFileSync(join(rig.workspace, 'before'), 'utf8')).toBe('ran\n');
    expect(task.metadata).toMatchObject({ usage: { totalTokens: 45 }, model: rig.model.requests[0].model });
  });

  test('a hung model is a stall, which keeps the patch and the context; a silent command is none', async () => {
    const script = ({ prompt, toolOutputs }) =>
      prompt.startsWith('$ ') && toolOutputs.length > 0 ? new Promise(() => undefined) : 'default';
    const rig = await offlineCodex({ script });
    repository('', rig.workspace);
    const { send } = await start(factory, rig, { stallSeconds: 10 });
    const task = await send('$ sleep 11; echo made > new', { contextId: 'c' });
    expect([task.metadata.errorCode, task.metadata.usage.totalTokens]).toEqual(['turn_stalled', 15]);
    expect(atob(task.artifacts[0].parts[0].raw)).toContain('+made');
    expect(answerOf(await send('again', { contextId: 'c' }))).toMatch(/\| again$/);
  });
});

test('outside git, the patch has the edits from before a limit too', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    const patch = `*** Begin Patch\n*** Add File: ${prompt === 'job' ? 'before' : 'after'}\n+made\n*** End Patch`;
    if (toolOutputs.length === 0) return reply.code(`await tools.apply_patch(${JSON.stringify(patch)})`);
    return prompt === 'job' ? reply.fail('rate_limit_exceeded', 'Try again in 20ms.') : 'default';
  };
  const { send } = await start(codexAppServer, await offlineCodex({ script }), { onLimit: 'wait' });
  expect(patchOf(await send('job'))).toMatch(/\/before.*\/after/s);
});

test("a sub-agent's work is a sign of life", async () => {
  const script = async ({ prompt, toolOutputs }, reply) => {
    if (prompt === 'job') return toolOutputs.length === 0 ? reply.spawnAgent('helper') : reply.say('done');
    const answer = reply.open();
    for (let n = 0; n < 55; n++) answer.write(await sleep(200, '.'));
    answer.end();
  };
  const { send } = await start(codexAppServer, await offlineCodex({ script }), { stallSeconds: 10 });
  expect(answerOf(await send('job'))).toBe('done');
});
