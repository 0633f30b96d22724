import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  appServersOf,
  CODEX_BIN,
  killAppServer,
  offlineCodex,
  processesOf,
} from '../../../conformance/codex/codex.fixture.js';
import { answerOf, statusTextOf, tempFolder } from '../../../core/router.fixture.js';
import { serveCodex, serveOn } from './codex.fixture.js';

test('no Codex refuses the start and says how to get it', async () => {
  await expect(serveCodex({ bin: 'no-such-codex' })).rejects.toThrow(
    /not installed.*npm install -g @openai\/codex/,
  );
});

test('a broken Codex config refuses the start in the words of Codex', async () => {
  const rig = await offlineCodex();
  writeFileSync(join(rig.home, 'config.toml'), 'model = \n');
  await expect(serveOn(rig)).rejects.toThrow(/Codex did not start: .*config\.toml/s);
  expect(processesOf(rig)).toEqual([]);
});

test('without a login, start and task say so; after one, no restart is needed', async () => {
  const { router, send, codex, model } = await serveCodex({}, { requiresLogin: true });
  expect(router.facts().Account).toContain('codex login');
  expect(statusTextOf(await send('a'))).toMatch(/^CODEX_NOT_LOGGED_IN: .*`codex login`/);
  expect(model.requests).toEqual([]);

  codex(['login', '--with-api-key'], 'a-key-for-the-scripted-model');
  expect(answerOf(await send('b'))).toBe('b');
});

test.each([
  ['401', (reply) => reply.refuse(401), /^PROVIDER_UNAUTHORIZED: .*401.*codex login/, undefined],
  ['429', (reply) => reply.refuse(429), /^PROVIDER_RATE_LIMITED: .*429.*Wait/, true],
  ['500', (reply) => reply.refuse(500), /^PROVIDER_UNAVAILABLE: /, true],
  ['503', (reply) => reply.refuse(503), /^PROVIDER_UNAVAILABLE: /, true],
  [
    '404',
    (reply) => reply.refuse(404, 'no such model'),
    /^CODEX_TURN_FAILED: .*404.*no such model/,
    undefined,
  ],
  ['no quota', (reply) => reply.fail('insufficient_quota'), /^PROVIDER_USAGE_LIMIT: /, undefined],
  [
    'too much context',
    (reply) => reply.fail('context_length_exceeded'),
    /^CONTEXT_WINDOW_EXCEEDED: .*new context/,
    undefined,
  ],
])(
  'a provider that answers %s fails the task with cause and fix, and the context goes on',
  async (_, answer, text, retryable) => {
    const script = ({ prompt }, reply) => (prompt === 'fail' ? answer(reply) : 'default');
    const { send, model } = await serveCodex({}, { script });
    const task = await send('fail');
    expect(task.status.state).toBe('TASK_STATE_FAILED');
    expect(statusTextOf(task)).toMatch(text);
    expect(task.metadata.retryable).toBe(retryable);
    expect(JSON.stringify(task)).not.toContain(new URL(model.url).host);
    expect(answerOf(await send('again', { contextId: task.contextId }))).toMatch(/^fail .*again$/s);
  },
);

test.each([
  ['gives up', ['features.unbounded_connection_retries = false']],
  ['would retry for ever', []],
])('an unreachable provider fails the task when Codex %s', async (_, settings) => {
  // Nothing listens on the port of a client, and no other test can be given it.
  const client = connect(new URL((await offlineCodex()).model.url).port, '127.0.0.1');
  onTestFinished(() => void client.destroy());
  await once(client, 'connect');
  const modelUrl = `http://127.0.0.1:${client.localPort}`;
  const { send } = await serveCodex({ providerRetrySeconds: 1 }, { modelUrl, settings });
  expect(statusTextOf(await send('a'))).toMatch(/^PROVIDER_UNREACHABLE: .*Check the network/);
});

test.each([
  ['the binary', (rig) => appServersOf(rig)[0]],
  ['its wrapper', (rig) => processesOf(rig).find(({ command }) => command.includes('/wrapper app-server'))],
])(
  'after kill -9 of %s, the turn has failed and not run twice, nothing of it is left, and work goes on',
  async (_, victim) => {
    // npm's own wrapper stays between the router and the binary only on a Node without `execve`.
    const bin = join(tempFolder(), 'wrapper');
    writeFileSync(bin, `#!/bin/sh\n'${CODEX_BIN}' "$@"\nexit $?\n`, { mode: 0o755 });
    const { submit, send, reach, rig, workspace, turnsOf } = await serveCodex(
      { bin, sandbox: 'danger-full-access' },
      { settings: ['shell_environment_policy.exclude = ["A2A_*"]'] },
    );
    const prompt = '$ echo ran >> count; (sleep 40; touch late) & sleep 40';
    const running = await submit(prompt, { contextId: 'c' });
    const queued = await submit('queued', { contextId: 'c' });
    await expect.poll(() => existsSync(join(workspace, 'count'))).toBe(true);
    const before = processesOf(rig).map(({ pid }) => pid);
    process.kill(victim(rig).pid, 'SIGKILL');

    expect(statusTextOf(await reach(running.id, 'FAILED'))).toMatch(
      /^TURN_INTERRUPTED: .*nothing was run again/,
    );
    expect(
      processesOf(rig).filter(({ pid, command }) => before.includes(pid) || command.includes('sleep')),
    ).toEqual([]);
    expect(answerOf(await reach(queued.id, 'COMPLETED'))).toBe(`${prompt} | queued`);
    expect([readFileSync(join(workspace, 'count'), 'utf8'), turnsOf(prompt)]).toEqual(['ran\n', 1]);
    expect(answerOf(await send('new'))).toBe('new');
  },
);

test('a Codex that dies while idle is started again', async () => {
  const { send, rig } = await serveCodex();
  await send('one', { contextId: 'c' });
  await killAppServer(rig);
  expect(answerOf(await send('two', { contextId: 'c' }))).toBe('one | two');
});

test('a clean stop interrupts the running turn, keeps the queued one, and leaves no process', async () => {
  const first = await serveCodex({ sandbox: 'workspace-write' });
  const running = await first.submit('$ touch began; sleep 40', { contextId: 'c' });
  const queued = await first.submit('queued', { contextId: 'c' });
  await expect.poll(() => existsSync(join(first.workspace, 'began'))).toBe(true);
  await first.router.stop();
  expect(processesOf(first.rig)).toEqual([]);

  const { get, reach } = await serveOn(first.rig);
  expect((await get(running.id)).metadata.errorCode).toBe('turn_interrupted');
  await reach(queued.id, 'COMPLETED');
});
