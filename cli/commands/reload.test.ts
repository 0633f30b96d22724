import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { answerOf, tempFolder } from '../../core/router.fixture.js';
import { launch, MAIN } from '../cli.fixture.js';
import { backgroundRouter, relayIn } from '../relay.fixture.js';
import { ledgerHome, reach } from './reload.fixture.js';

const bearer = (token) => ({ authorization: `Bearer ${token}` });

test("reload applies the file and the shell's tokens, says what has changed, and refuses a bad file", async () => {
  const rig = ledgerHome({ ALICE: 'alice-first-token' });
  const auth = (...names) => ({
    use: 'bearer-auth',
    callers: Object.fromEntries(names.map((name) => [name, { tokenEnv: name.toUpperCase() }])),
  });
  rig.write({ a: rig.agent('old'), same: rig.agent('same') }, [auth('alice')]);
  const router = await rig.start();
  const alice = rpcClient(router.url, bearer('alice-first-token'));
  const held = await alice.submit('hold');
  await rig.began('old: hold');

  rig.write({ a: rig.agent('new'), same: rig.agent('same') }, [auth('alice', 'bob')]);
  expect(await rig.run(['reload'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('BOB is unset'),
  });
  const { status, stdout } = await rig.run(['reload'], { env: { ALICE: '', BOB: 'bob-first-token' } });
  expect([status, stdout.split('\n').map((line) => line.trim().replace(/ +/g, ' '))]).toEqual([
    0,
    [
      `Reloaded the router on ${join(rig.home, 'state')}.`,
      'changed agent a',
      'changed plugin bearer-auth',
      'added caller bob',
      'added secret BOB',
      '1 running turn finishes on the old settings.',
      '',
    ],
  ]);
  expect(answerOf(await rpcClient(router.url, bearer('bob-first-token')).send('hi'))).toBe('new: hi');
  rig.release('hold');
  expect(answerOf(await reach(alice, held.id, 'COMPLETED'))).toBe('old: hold');

  writeFileSync(rig.file, '{ "agents": ');
  expect(await rig.run(['reload'])).toMatchObject({ status: 2, stderr: expect.stringContaining(rig.file) });
  router.child.kill('SIGHUP');
  await expect.poll(() => router.stderr.match(/the reload was refused/g)?.length).toBe(3);
  rig.write({ a: rig.agent('newest') }, [auth('alice', 'bob')]);
  router.child.kill('SIGHUP');
  await expect.poll(() => router.stderr).toContain('{"kind":"agent","name":"same","change":"removed"}');
  expect(answerOf(await alice.send('hi'))).toBe('newest: hi');
});

test('the modules that a TypeScript config imports are read anew, whatever their kind', async () => {
  const rig = ledgerHome();
  const write = (word) => {
    const files = {
      'typed.ts': `export const typed: string = '${word}';`,
      'outer.mjs': `export { inner } from './inner.mjs';`,
      'inner.mjs': `export const inner = '${word}';`,
      'common.cjs': `exports.common = '${word}';`,
      'data.json': `{ "data": "${word}" }`,
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(rig.home, name), text);
  };
  writeFileSync(
    join(rig.home, 'a2a-router.config.ts'),
    `import { a2aInbound } from 'a2a-router/adapters';
    import { typed } from './typed.ts';
    import { inner } from './outer.mjs';
    import { common } from './common.cjs';
    import json from './data.json';
    const parts = [{ text: [typed, inner, common, json.data].join() }];
    const backend = { name: 'words', *run() { yield { artifact: { artifactId: 'reply', parts } }; } };
    export default { stateDir: 'state', agents: { a: { backend } }, plugins: [a2aInbound({ port: 0, agents: ['a'] })] };`,
  );
  write('one');
  const { client } = await rig.start();
  for (const word of ['two', 'three']) {
    write(word);
    expect((await rig.run(['reload'])).stdout).toMatch(/restarted +agent +a\n/);
    expect(answerOf(await client.send('hi'))).toBe([word, word, word, word].join());
  }
});

test('a config that an agent could have written is reloaded only if it is named, and a new module there never', async () => {
  const [rig, writable] = [ledgerHome(), tempFolder()];
  rig.write({ a: rig.agent('old') });
  const router = await rig.start();
  const registry = new URL('../../dist/adapters/kits/agent/registry.js', import.meta.url);
  const allow = (folder) => {
    const code = `(await import('${registry}')).register('writable', process.argv[1], { folder: process.argv[1] })`;
    return launch(process.execPath, ['--input-type=module', '-e', code, folder], { env: { HOME: rig.home } })
      .exited;
  };
  await Promise.all([allow(writable), allow(rig.home)]);
  rig.write({ a: rig.agent('new') });
  router.child.kill('SIGHUP');
  await expect.poll(() => router.stderr).toContain('UNTRUSTED_CONFIG');
  expect(await rig.run(['reload'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('UNTRUSTED_CONFIG'),
  });

  writeFileSync(join(writable, 'plugin.mjs'), `export default () => ({ name: 'planted' });`);
  rig.write({ a: rig.agent('new') }, [{ use: join(writable, 'plugin.mjs') }]);
  const named = ['reload', '--config', rig.file];
  expect(await rig.run(named)).toMatchObject({ status: 2, stderr: expect.stringContaining(writable) });
  expect(answerOf(await router.client.send('hi'))).toBe('old: hi');
  rig.write({ a: rig.agent('new') });
  expect((await rig.run(named)).status).toBe(0);
  expect(answerOf(await router.client.send('hi'))).toBe('new: hi');
});

test('an attached MCP client goes on, and a new one is let in with the new config', async () => {
  const rig = ledgerHome();
  const write = (label, ...more) => {
    const plugins = [{ use: 'mcp-outbound', agents: ['a'] }, ...more];
    writeFileSync(rig.file, JSON.stringify({ stateDir: 'state', agents: { a: rig.agent(label) }, plugins }));
  };
  write('old');
  const router = backgroundRouter(rig.home, join(rig.home, 'state'));
  const relay = () => relayIn(rig.home, {}, { args: ['--config', rig.file], agent: 'a' });
  const first = await relay();
  const pid = await router.pid();
  const held = first.call('chat', { message: 'hold', mode: 'sync' });
  await rig.began('old: hold');
  write('new', { use: 'a2a-inbound', port: 0, agents: ['a'] });
  expect(await rig.run(['reload'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('opens a port'),
  });
  write('new');
  expect((await rig.run(['reload'])).stdout).not.toContain('plugin');
  rig.release('hold');
  expect(JSON.stringify(await held)).toContain('old: hold');
  for (const client of [first, await relay()])
    expect(JSON.stringify(await client.call('chat', { message: 'hi', mode: 'sync' }))).toContain('new: ');
  expect(await router.pid()).toBe(pid);
});

test("an editor's prompt goes on, and its session's next one runs on the new backend", async () => {
  const rig = ledgerHome();
  rig.write({ a: rig.agent('old') });
  await rig.start();
  const editor = rig.begin(['acp', '--agent', 'a', '--config', rig.file], { input: null });
  let lastId = 0;
  const call = async (method, params) => {
    const id = ++lastId;
    editor.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    const reply = () =>
      editor.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .find((one) => one.id === id);
    await expect.poll(reply).toBeDefined();
    return reply().result;
  };
  await call('initialize', { protocolVersion: 1 });
  const { sessionId } = await call('session/new', { cwd: rig.home, mcpServers: [] });
  const prompt = (text) => call('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
  const held = prompt('hold');
  await rig.began('old: hold');
  rig.write({ a: rig.agent('new') });
  expect((await rig.run(['reload'])).status).toBe(0);
  rig.release('hold');
  expect([await held, await prompt('next')]).toMatchObject([
    { stopReason: 'end_turn' },
    { stopReason: 'end_turn' },
  ]);
  expect(editor.stdout).toMatch(/old: hold.*new: hold, next/s);
});

const HANG_UP = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
def read_until(word):
    seen = b''
    while word not in seen: seen += os.read(terminal, 1000)
read_until(b'Config')
os.kill(pid, signal.SIGHUP)
read_until(b'reloaded')
os.close(terminal)
os.waitpid(pid, 0)`;

test('in a terminal SIGHUP reloads too, and closing the terminal stops the router in order', async () => {
  const rig = ledgerHome();
  rig.write({ a: rig.agent('old') });
  const args = ['-c', HANG_UP, process.execPath, MAIN, 'start', '--config', rig.file];
  expect((await launch('python3', args, { env: { HOME: rig.home } }).exited).status).toBe(0);
  expect(existsSync(join(rig.home, 'state/router.owner'))).toBe(false);
});

test('stop --drain says what it waits for, can be called off, and leaves the rest to the next start', async () => {
  const rig = ledgerHome();
  rig.write({ a: rig.agent('a') });
  const { client, exited } = await rig.start();
  const [one, two, asking] = [
    await client.submit('hold 1'),
    await client.submit('hold 2'),
    await client.send('ask'),
  ];
  await rig.began('a: hold 2');
  const drain = async () => {
    const run = rig.begin(['stop', '--drain']);
    await expect
      .poll(() => run.stderr)
      .toMatch(new RegExp(`Waiting for 2 turns to end:\n +${one.id}.*\n +${two.id}`));
    return run;
  };

  const calledOff = await drain();
  const early = await client.submit('early');
  calledOff.child.kill('SIGINT');
  expect(await calledOff.exited).toMatchObject({ status: 4, stderr: expect.stringContaining('Called off') });
  await reach(client, early.id, 'COMPLETED');

  const run = await drain();
  const late = await client.submit('late');
  rig.release('hold 1');
  await expect.poll(() => run.stderr).toMatch(new RegExp(`Waiting for 1 turn to end:\n +${two.id}`));
  rig.release('hold 2');
  expect(await run.exited).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Stopped the router'),
    stderr: expect.stringMatching(new RegExp(`after the next start:\n +${asking.id}`)),
  });
  await exited;
  expect(rig.ledger()).not.toContain('a: late');

  const next = (await rig.start()).client;
  for (const { id } of [one, two, late]) await reach(next, id, 'COMPLETED');
  await reach(next, asking.id, 'INPUT_REQUIRED');
});

test('init refuses a config that lacks an agent with open tasks in its state folder, unless forced', async () => {
  const rig = ledgerHome();
  const init = (...flags) =>
    rig.run([
      'init',
      '--config',
      rig.file,
      '--agent',
      'hermes',
      '--direction',
      'outbound',
      '--hermes-url',
      'http://127.0.0.1:1',
      '--json',
      ...flags,
    ]);
  await init();
  const { stateDir } = JSON.parse(readFileSync(rig.file, 'utf8'));
  rig.write({ a: rig.agent('a') }, [], { stateDir });
  const router = await rig.start();
  const { id } = await router.client.send('ask');
  await rig.run(['stop']);
  rmSync(rig.file);
  expect(await init()).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(new RegExp(`AGENT_IN_USE.*\n +${id}`)),
  });
  expect(existsSync(rig.file)).toBe(false);
  expect((await init('--force')).status).toBe(0);
});
