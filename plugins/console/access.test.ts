import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { envelope, exchange, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { browserKey } from '../../conformance/bench/interfaces/browser-key.js';
import { echoBackend } from '../../core/router.fixture.js';
import { askForToken, routerWithConsole, sessionOn, trade } from './console.fixture.js';

const start = (more) => routerWithConsole({ backend: echoBackend() }, more);

test('the port is not opened until a link is asked for, and is tried again if it was taken', async () => {
  const holder = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => holder.close());
  await once(holder, 'listening');
  const { port } = holder.address();
  const { invite, router } = await start({ options: { port } });
  await expect(invite()).rejects.toMatchObject({ code: 'CONSOLE_CANNOT_LISTEN' });

  await new Promise((closed) => holder.close(closed));
  const links = await Promise.all([invite(), invite()]);
  expect(links.map(({ url }) => new URL(url).host)).toEqual(Array(2).fill(`127.0.0.1:${port}`));
  await router.stop();
  await expect(trade(links[0].url)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

test('a console that is turned off says so', async () => {
  const { invite } = await start({ options: { enabled: false } });
  await expect(invite()).rejects.toMatchObject({ code: 'CONSOLE_OFF' });
});

test('a ticket is good once, until it expires, and is no token', async () => {
  const started = await start();
  const [first, second] = [await started.invite(), await started.invite()];
  const { call } = await sessionOn(started);
  const authorization = `Bearer ${first.url.split('=')[1]}`;
  expect((await call('overview', undefined, { authorization })).status).toBe(401);
  const trades = await Promise.all([trade(first.url), trade(first.url)]);
  expect(trades.map(({ status }) => status).sort()).toEqual([200, 401]);

  vi.useFakeTimers({ toFake: ['Date'], now: new Date(second.expiresAt) });
  onTestFinished(() => vi.useRealTimers());
  expect((await trade(second.url)).status).toBe(401);
  expect((await call('overview')).status).toBe(200);
});

test("a caller's token opens nothing here, and the console's nothing elsewhere", async () => {
  const callers = 'the-token-of-a-caller-0123456789';
  vi.stubEnv('CODEX_A2A_BEARER_TOKEN', callers);
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const started = await start({ plugins: [entry] });
  const { id } = await started.submit('hold');
  const { call, token } = await sessionOn(started);

  const reads = [
    'overview',
    'agents',
    'agents/agent/health',
    'callers',
    'session',
    'inbox',
    'tasks',
    `tasks/${id}/feed`,
    `tasks/${id}/timeline`,
    `tasks/${id}/changes`,
    `tasks/${id}/exchange`,
    'conversation',
    'destination',
    'offer',
    'usage',
  ];
  const writes = ['messages', 'replies', `tasks/${id}/answer`, `tasks/${id}/cancel`];
  for (const path of [...reads, ...writes]) {
    for (const authorization of [`Bearer ${callers}`, '']) {
      const { status } = await call(path, writes.includes(path) ? {} : undefined, { authorization });
      expect([path, status]).toEqual([path, 401]);
    }
  }
  const listWith = async (bearer) =>
    (
      await http(entry.url, {
        body: envelope('ListTasks', {}),
        headers: { authorization: `Bearer ${bearer}` },
      })
    ).status;
  expect([await listWith(token), await listWith(callers)]).toEqual([401, 200]);
});

test('the token is in no log and no file, and the next router does not know it', async () => {
  const first = await start();
  const { token, read } = await sessionOn(first);
  await read('tasks');
  await first.router.stop();
  const files = readdirSync(first.stateDir, { withFileTypes: true }).filter((file) => file.isFile());
  const written = files.map(({ name }) => readFileSync(join(first.stateDir, name), 'latin1'));
  expect([...written, ...first.logLines].join().includes(token)).toBe(false);

  const { call } = await sessionOn(await start({ stateDir: first.stateDir }));
  expect((await call('overview', undefined, { authorization: `Bearer ${token}` })).status).toBe(401);
});

const fileOf = ({ stateDir }) => join(stateDir, 'router.console');

/** A router that has had a session, and has stopped. */
async function stopped(more) {
  const started = await start(more);
  const session = await sessionOn(started);
  await started.router.stop();
  return { ...started, ...session };
}

test("only the session's key gets a token from the next router, and only by a new signature", async () => {
  const first = await start();
  const { origin, key } = await sessionOn(first);
  const { challenge } = (await http(`${origin}/api/session/challenge`, { method: 'GET' })).body;
  await first.router.stop();
  expect(statSync(fileOf(first)).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(fileOf(first), 'utf8'))).toEqual({
    port: Number(new URL(origin).port),
    sessions: [{ publicKey: key.publicKey, expiresAt: expect.any(Number) }],
  });

  await start({ stateDir: first.stateDir });
  const stale = { answer: () => key.answer(challenge) };
  const other = browserKey();
  const borrowedId = { answer: (text) => ({ ...other.answer(text), id: key.answer(text).id }) };
  const statuses = [];
  for (const one of [stale, other, borrowedId, key]) statuses.push((await askForToken(origin, one)).status);
  expect(statuses).toEqual([401, 401, 401, 200]);
});

test('a session expires after seven days, and then opens no port', async () => {
  const first = await start();
  const { origin, key, call } = await sessionOn(first);
  const DAY_MS = 24 * 3_600_000;
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 6 * DAY_MS });
  onTestFinished(() => vi.useRealTimers());
  expect((await call('overview')).status).toBe(200);
  vi.setSystemTime(Date.now() + DAY_MS);
  expect([(await call('overview')).status, (await askForToken(origin, key)).status]).toEqual([401, 401]);

  await first.router.stop();
  await start({ stateDir: first.stateDir });
  expect(existsSync(fileOf(first))).toBe(false);
});

test.each([{ enabled: false }, { keepSessions: false }, { port: 9920 }])(
  'the options %j end the saved sessions',
  async (options) => {
    const first = await stopped();
    expect(existsSync(fileOf(first))).toBe(true);
    await start({ stateDir: first.stateDir, options });
    expect(existsSync(fileOf(first))).toBe(false);
  },
);

test('with `keepSessions: false` nothing is saved', async () => {
  expect(existsSync(fileOf(await stopped({ options: { keepSessions: false } })))).toBe(false);
});

test('a damaged file ends the sessions, and the router starts', async () => {
  const first = await stopped();
  writeFileSync(fileOf(first), '{"port":');
  const next = await start({ stateDir: first.stateDir });
  expect(next.logLines.join()).toContain("the console's sessions have ended");
  expect((await (await sessionOn(next)).call('overview')).status).toBe(200);
});

const ORIGINS = [
  [{ host: 'rebound.example' }, 403],
  [{ host: '127.0.0.1.rebound.example' }, 403],
  [{ origin: 'https://page.example' }, 403],
  [{ origin: 'null' }, 403],
  [{ origin: 'http://127.0.0.1:1' }, 403],
  [{ 'sec-fetch-site': 'same-site' }, 403],
  [{ host: 'localhost:8080', origin: 'http://localhost:8080', 'sec-fetch-site': 'same-origin' }, 200],
];

test('a good token serves only from the own page, by a loopback name', async () => {
  const { call } = await sessionOn(await start());
  for (const [headers, status] of ORIGINS)
    expect([headers, (await call('overview', undefined, headers)).status]).toEqual([headers, status]);
});

test('the page comes under a policy that allows nothing from elsewhere, and only by a loopback name', async () => {
  const { origin } = await sessionOn(await start());
  const page = (await exchange(origin, { method: 'GET' })).resume();
  expect(page.headers['content-type']).toMatch(/^text\/html/);
  expect(page.headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(page.headers['content-security-policy']).not.toMatch(/unsafe|http|\*/);
  expect((await http(origin, { method: 'GET', headers: { host: 'rebound.example' } })).status).toBe(403);
});
