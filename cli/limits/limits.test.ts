import { execFileSync } from 'node:child_process';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { envelope, exchange, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { answerOf, message, statusTextOf } from '../../core/router.fixture.js';
import { cappedRouter, headFor, MIB, NO_WAIT } from '../capped-router.fixture.js';

vi.setConfig({ testTimeout: 180_000 });
const LONG = { timeout: 120_000 };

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
  expect((await http(url, { body: '['.repeat(16 * MIB) })).body.error.code).toBe(-32600);

  const withParts = (count) => ({ message: message('', { parts: Array(count).fill({ text: '' }) }) });
  expect([
    await reasonFor(withParts(1000)),
    await reasonFor(withParts(1001)),
    await reasonFor(withParts(1_000_000)),
  ]).toEqual([undefined, 'INVALID_PARAMS', 'REQUEST_TOO_LARGE']);
  await expectAlive();
});

test('a full queue holds more than the heap could, and takes no more', async () => {
  const { client, reasonFor, go, expectAlive } = await cappedRouter({ heapMb: 96 });
  for (let n = 0; n < 4; n++) await client.submit('hold');
  await expect.poll(async () => (await client.list({ status: 'TASK_STATE_WORKING' })).totalSize).toBe(4);
  const large = () => ({
    message: message('x'.repeat(125_000)),
    configuration: NO_WAIT,
  });
  for (let n = 0; n < 1000; n += 20)
    expect(new Set(await Promise.all(Array.from({ length: 20 }, () => reasonFor(large()))))).toEqual(
      new Set([undefined]),
    );
  expect(await reasonFor(large())).toBe('SERVER_OVERLOADED');
  go();
  await expect
    .poll(async () => (await client.list({ status: 'TASK_STATE_COMPLETED', pageSize: 1 })).totalSize, LONG)
    .toBe(1004);
  await expectAlive();
});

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
    .poll(async () => statusTextOf((await client.list()).tasks[0]), LONG)
    .toMatch(/^OUTPUT_TOO_LARGE: .*67108864 bytes/);
  expect(statusTextOf(await client.send('artifacts'))).toMatch(/^OUTPUT_TOO_LARGE: .*1000 artifacts/);
  await expectAlive();
  for (const response of stalled) response.destroy();
});

test('requests that never finish are cut off, and hold up no other', async () => {
  const { url, expectAlive } = await cappedRouter({ requestSeconds: 5 });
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
