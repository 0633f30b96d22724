import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { rawPeer } from '../../adapters/a2a-peer/peers.fixture.js';
import { goodServer, TOKENS } from '../../conformance/suite/suite.fixture.js';
import { answerOf, tempFolder } from '../../core/router.fixture.js';
import { commandIn, freePortPair } from '../cli.fixture.js';

test('a good server gives status 0, and the turns are announced on stderr', async () => {
  const { url } = await goodServer();
  const tokens = ['--token-env', 'ALICE_TOKEN', '--other-token-env', 'BOB_TOKEN'];
  const choice = ['--long-prompt', 'hold', '--binding', 'HTTP+JSON', '--only', 'cancel', 'scope.tasks'];
  const run = await commandIn(tempFolder(), TOKENS).run(['conform', url, '--json', ...tokens, ...choice]);
  expect(run).toMatchObject({ status: 0, stderr: expect.stringContaining('spends up to 3 turns') });
  expect(JSON.parse(run.stdout).counts).toEqual({ passed: 3, failed: 0, warned: 0, skipped: 0 });
});

test("a failed MUST gives status 1, and the server's words stay inert in the terminal and in JUnit", async () => {
  const home = tempFolder();
  const { url } = await rawPeer(({ response }) => response.end('\x1b[2J\0</failure>&'));
  const run = await commandIn(home).run([
    'conform',
    url,
    '--only',
    'task.unknown',
    'card.caching',
    '--junit',
    'out.xml',
  ]);
  expect(run.status).toBe(1);
  expect(run.stdout).toMatch(/warn {2}card.caching.*FAIL {2}task.unknown.*\\u001b\[2J\\u0000<\/failure>/s);
  const xml = readFileSync(join(home, 'out.xml'), 'utf8');
  expect(xml).toContain('tests="2" failures="1" skipped="1"');
  expect(xml).toContain('\\u001b[2J\\u0000&#60;/failure&#62;&#38;');
});

test('a failed SHOULD alone gives status 0', async () => {
  const { url } = await rawPeer(() => {});
  const run = await commandIn(tempFolder()).run(['conform', url, '--only', 'card.caching']);
  expect(run).toMatchObject({ status: 0, stderr: '', stdout: expect.stringContaining('1 SHOULD failed') });
});

test("--config checks a local backend across a restart, away from the config's state", async () => {
  const home = tempFolder();
  const backend = `{ name: 'parrot', *run() { yield { artifact: { artifactId: 'a', parts: [{ text: 'ok' }] } }; } }`;
  writeFileSync(join(home, 'parrot.mjs'), `export default () => (${backend});`);
  const plugins = [{ use: 'a2a-inbound', agents: ['parrot'], port: 0 }];
  const config = { stateDir: './state', agents: { parrot: { backend: { use: './parrot.mjs' } } }, plugins };
  writeFileSync(join(home, 'config.json'), JSON.stringify(config));
  const only = ['--only', 'send.completes', 'restart', 'mcp.chat'];
  const run = await commandIn(home).run(['conform', '--config', 'config.json', ...only]);
  expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining('5 passed, 0 MUST failed') });
  expect(existsSync(join(home, 'state'))).toBe(false);
});

test.each([
  [() => [], /either a URL or --config/],
  [() => ['no url'], /BAD_URL/],
  [(url) => [url, '--only', 'nothing'], /names no check/],
  [(url) => [url, '--token-env', 'UNSET'], /NO_TOKEN/],
  [() => ['--config', 'missing.json'], /no such file/],
])('a run that cannot begin gives status 2 and the reason (%#)', async (argsFor, reason) => {
  const { url } = await rawPeer(() => {});
  const run = await commandIn(tempFolder()).run(['conform', ...argsFor(url)]);
  expect(run).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(reason) });
});

test('--list names each check with its level and section', async () => {
  const { stdout } = await commandIn(tempFolder()).run(['conform', '--list']);
  expect(stdout).toMatch(/^send\.blocks +MUST +§3\.2\.2 /m);
});

test("--serve gives the TCK's agent, with gRPC on the next port, and stops on a signal", async () => {
  const port = await freePortPair();
  const server = commandIn(tempFolder()).begin(['conform', '--serve', '--port', String(port)]);
  await expect.poll(() => server.stdout + server.stderr).toContain(`127.0.0.1:${port + 1}`);
  const { send } = rpcClient(`http://127.0.0.1:${port}`);
  const tasks = [
    await send('a', { messageId: 'tck-artifact-text' }),
    await send('b', { messageId: 'tck-artifact-text' }),
  ];
  expect([new Set(tasks.map(({ id }) => id)).size, answerOf(tasks[1])]).toEqual([
    2,
    'Generated text content',
  ]);
  server.child.kill();
  expect((await server.exited).status).toBe(0);
});

test('a server that wants a token is not blamed for the lack of one', async () => {
  const run = await commandIn(tempFolder()).run(['conform', (await goodServer()).url, '--only', 'task']);
  expect(run).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('--token-env') });
});
