import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { BINDINGS, sdkClient } from '../adapters/a2a-inbound/clients.fixture.js';
import { envelope, exchange, http } from '../adapters/a2a-inbound/inbound.fixture.js';
import { answerOf, message, statusTextOf, tempFolder } from '../core/router.fixture.js';
import { commandIn } from './cli.fixture.js';

const MIB = 1024 * 1024;
const CONFIG = `
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
const chunk = (text, artifactId = 'reply') => ({ artifact: { artifactId, parts: [{ text }] }, append: true });
async function* run({ message: { parts: [{ text }] }, signal }) {
  while (text.startsWith('hold') && !existsSync('go')) await sleep(20, undefined, { signal });
  while (text.endsWith('flood')) yield chunk('x'.repeat(4000));
  for (let n = 0; text === 'artifacts'; n++) yield chunk('x', String(n));
  for (let n = 0; text === 'long' && n < 2000; n++) yield chunk('x'.repeat(4000));
  while (text === 'long' && !existsSync('go')) await sleep(20, undefined, { signal });
  yield chunk(String(text.length));
}
export default {
  maxOpenStreams: 500,
  agents: { agent: { backend: { name: 'greedy', run } } },
  plugins: [{ use: 'a2a-inbound', port: 0, agents: ['agent'], requestSeconds: 5, grpcPort: 0 }],
};`;

const NO_WAIT = { returnImmediately: true, historyLength: 0 };
const headFor = (length) =>
  `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n`;

/** A router that dies if its heap passes 192 MB. */
async function cappedRouter() {
  const home = tempFolder();
  writeFileSync(join(home, 'a2a-router.config.mjs'), CONFIG);
  const router = await commandIn(home, {
    NODE_OPTIONS: '--max-old-space-size=192 --max-semi-space-size=16',
  }).start();
  const reasonFor = async (params, method = 'SendMessage') =>
    (await router.client.call(method, params)).error?.data[0].reason;
  const expectAlive = async () => expect(answerOf(await router.client.send('alive'))).toBe('5');
  return Object.assign(router, { reasonFor, expectAlive, go: () => writeFileSync(join(home, 'go'), '') });
}

test('a request is taken up to the limits of size, depth and parts, and refused past them', async () => {
  const { url, client, reasonFor, expectAlive } = await cappedRouter();
  expect(answerOf(await client.send('x'.repeat(16 * MIB - 1000)))).toBe(String(16 * MIB - 1000));
  const headers = { 'content-length': 16 * MIB + 1 };
  expect((await exchange(url, { headers, body: '{' })).statusCode).toBe(413);

  const nested = (levels) => ({
    message: message('a', {
      metadata: JSON.parse(`${'{"a":'.repeat(levels - 3)}1${'}'.repeat(levels - 3)}`),
    }),
  });
  expect([await reasonFor(nested(64)), await reasonFor(nested(65))]).toEqual([undefined, 'INVALID_REQUEST']);
  expect((await http(url, { body: '['.repeat(16 * MIB) })).status).toBe(400);

  const withParts = (count) => ({ message: message('', { parts: Array(count).fill({ text: '' }) }) });
  expect([
    await reasonFor(withParts(1000)),
    await reasonFor(withParts(1001)),
    await reasonFor(withParts(1_000_000)),
  ]).toEqual([undefined, 'INVALID_PARAMS', 'INVALID_PARAMS']);
  await expectAlive();
});

test('a full queue holds more than the heap could, and takes no more', async () => {
  const { client, reasonFor, go, expectAlive } = await cappedRouter();
  for (let n = 0; n < 4; n++) await client.submit('hold');
  await expect.poll(async () => (await client.list({ status: 'TASK_STATE_WORKING' })).totalSize).toBe(4);
  const large = () => ({
    message: message('x'.repeat(250_000)),
    configuration: NO_WAIT,
  });
  for (let n = 0; n < 1000; n += 20)
    expect(new Set(await Promise.all(Array.from({ length: 20 }, () => reasonFor(large()))))).toEqual(
      new Set([undefined]),
    );
  expect(await reasonFor(large())).toBe('SERVER_OVERLOADED');
  go();
  await expect
    .poll(async () => (await client.list({ status: 'TASK_STATE_COMPLETED', pageSize: 1 })).totalSize)
    .toBe(1004);
  await expectAlive();
});

test.for(BINDINGS)(
  '%s: large messages whose callers wait are taken only while there is room for them',
  async (binding) => {
    const { url, client, go } = await cappedRouter();
    const caller = await sdkClient(url, binding);
    const size = 3_000_000;
    const send = () => caller.send('hold'.padEnd(size), {}, { historyLength: 0 }).then(answerOf);
    const refusals = [];
    const answers = Array.from({ length: 80 }, () =>
      send().catch((error) => void refusals.push(error.message)),
    );
    // Five fit in a sixteenth of the heap's 240 MiB. A small request always gets through.
    await expect.poll(() => refusals.length).toBe(75);
    await expect.poll(async () => (await client.list()).totalSize).toBe(5);
    for (const refusal of refusals) expect(refusal).toContain('Large requests fill the 15728640 bytes');

    go();
    expect((await Promise.all(answers)).filter(Boolean)).toEqual(Array(5).fill(String(size)));
    await expect
      .poll(() => Promise.all(Array.from({ length: 5 }, send)))
      .toEqual(Array(5).fill(String(size)));
  },
);

test('a large request of unstated length counts as what it holds, and its room is free once its caller has gone', async () => {
  const { url, client, reasonFor } = await cappedRouter();
  const large = (fields) => ({ message: message('hold'.padEnd(7 * MIB)), ...fields });
  const open = (params) =>
    exchange(url, {
      headers: { 'transfer-encoding': 'chunked' },
      body: envelope('SendStreamingMessage', params),
    });
  const streams = [await open(large()), await open(large())];
  for (const headers of [{ 'transfer-encoding': 'chunked' }, {}]) {
    expect(await http(url, { headers, body: envelope('SendMessage', large()) })).toMatchObject({
      status: 429,
      body: { error: { data: [{ reason: 'SERVER_OVERLOADED', metadata: { retryable: 'true' } }] } },
    });
  }

  for (const stream of streams) stream.destroy();
  await expect.poll(() => reasonFor(large({ configuration: NO_WAIT }))).toBeUndefined();
  expect((await client.list()).totalSize).toBe(3);
});

test('pipelined requests give their room back when their connection closes', async () => {
  const { url, client, reasonFor } = await cappedRouter();
  const socket = connect(new URL(url).port, '127.0.0.1');
  for (let n = 0; n < 3; n++) {
    const body = envelope('SendMessage', { message: message('hold'.padEnd(4 * MIB)) });
    socket.write(`${headFor(body.length)}\r\n${body}`);
  }
  await expect.poll(async () => (await client.list()).totalSize).toBe(3);
  const sendMore = () => reasonFor({ message: message('x'.repeat(14 * MIB)), configuration: NO_WAIT });
  expect(await sendMore()).toBe('SERVER_OVERLOADED');
  socket.destroy();
  await expect.poll(sendMore).toBeUndefined();
});

test('a listing of more than the heap could hold comes in shorter pages', async () => {
  const { client } = await cappedRouter();
  const ids = [];
  for (let n = 0; n < 40; n++) ids.push((await client.send('x'.repeat(6 * MIB))).id);
  const pages = [];
  let pageToken = '';
  do {
    const page = await client.list({ historyLength: 1, pageSize: 100, pageToken });
    expect(page.totalSize).toBe(40);
    pages.push(page.tasks.map(({ id, history }) => [id, history[0].parts[0].text.length]));
    pageToken = page.nextPageToken;
  } while (pageToken);
  expect(pages.flat()).toEqual(ids.toReversed().map((id) => [id, 6 * MIB]));
  expect(pages[0]).toHaveLength(3);
});

test.for(['GetTask', 'SubscribeToTask'])(
  '%s: many slow callers fetch a large task at once',
  async (method) => {
    const { url, client, go } = await cappedRouter();
    const { id } = await client.submit('long');
    await expect.poll(async () => answerOf(await client.get(id))?.length).toBe(8_000_000);
    const unread = await Promise.all(
      Array.from({ length: 40 }, () => exchange(url, { body: envelope(method, { id }) })),
    );
    go();
    for (const response of unread) expect(/x{4000}x*/.exec(await text(response))[0].length).toBe(8_000_000);
  },
);

test('an agent that floods is stopped, while readers that never read hold nothing and count as open streams', async () => {
  const { url, client, reasonFor, go, expectAlive } = await cappedRouter();
  const { id } = await client.submit('hold, then flood');
  const stalled = [];
  for (let n = 0; n < 500; n++)
    stalled.push(await exchange(url, { body: envelope('SubscribeToTask', { id }) }));
  expect([await reasonFor({ id }, 'SubscribeToTask'), await reasonFor({ message: message('a') })]).toEqual([
    'SERVER_OVERLOADED',
    'SERVER_OVERLOADED',
  ]);
  for (const response of stalled.splice(50)) response.destroy();

  go();
  await expect
    .poll(async () => statusTextOf((await client.list()).tasks[0]))
    .toMatch(/^OUTPUT_TOO_LARGE: .*67108864 bytes/);
  expect(statusTextOf(await client.send('artifacts'))).toMatch(/^OUTPUT_TOO_LARGE: .*1000 artifacts/);
  await expectAlive();
  for (const response of stalled) response.destroy();
});

test('requests that never finish are cut off, and hold up no other', async () => {
  const { url, expectAlive } = await cappedRouter();
  const head = headFor(100);
  const slow = Array.from({ length: 200 }, (_, n) => {
    const socket = connect(new URL(url).port, '127.0.0.1');
    socket.write(n % 2 ? head : `${head}\r\n{`);
    return text(socket);
  });
  await expectAlive();
  expect(new Set((await Promise.all(slow)).map((reply) => reply.slice(0, 12)))).toEqual(
    new Set(['HTTP/1.1 408']),
  );
});

// Only Linux can change the limits of a running process.
test.runIf(process.platform === 'linux')(
  'while no write succeeds nothing is acknowledged and no result is lost, and no restart is needed',
  async () => {
    const router = await cappedRouter();
    const { client, child, go } = router;
    const limitFiles = (bytes) => execFileSync('prlimit', ['--pid', String(child.pid), `--fsize=${bytes}:`]);
    const { id } = await client.submit('hold');
    await expect.poll(async () => (await client.get(id)).status.state).toBe('TASK_STATE_WORKING');

    limitFiles(1);
    const params = { message: message('again') };
    expect((await client.call('SendMessage', params)).error).toMatchObject({
      code: -32000,
      data: [{ reason: 'STORE_UNAVAILABLE', metadata: { retryable: 'true' } }],
    });
    go();
    await expect.poll(() => router.stderr).toContain('turn waits for the store');
    expect(await client.list()).toMatchObject({
      totalSize: 1,
      tasks: [{ status: { state: 'TASK_STATE_WORKING' } }],
    });

    limitFiles('unlimited');
    expect(answerOf((await client.call('SendMessage', params)).result.task)).toBe('5');
    await expect.poll(async () => answerOf(await client.get(id))).toBe('4');
  },
);
