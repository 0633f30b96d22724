import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { BINDINGS, sdkClient } from '../../adapters/a2a-inbound/clients.fixture.js';
import { envelope, exchange, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { mcpClient, overHttp } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { answerOf, message, statusTextOf } from '../../core/router.fixture.js';
import { receiver } from '../../plugins/push-notifications/receiver.fixture.js';
import { cappedRouter, headFor, MIB, NO_WAIT } from '../capped-router.fixture.js';

vi.setConfig({ testTimeout: 180_000 });

/** Where each message is small beside it, half the heap is overrun by half the data. */
const SMALL_HEAP = { heapMb: 96 };

test.for(BINDINGS)(
  '%s: large messages whose callers wait are taken only while there is room for them',
  async (binding) => {
    const { url, client, go } = await cappedRouter(SMALL_HEAP);
    const caller = await sdkClient(url, binding);
    const size = 3_000_000;
    const send = () => caller.send('hold'.padEnd(size), {}, { historyLength: 0 }).then(answerOf);
    const refusals = [];
    const answers = Array.from({ length: 40 }, () =>
      send().catch((error) => void refusals.push(error.message)),
    );
    // Three fit in a sixteenth of the heap's 144 MiB. A small request always gets through.
    await expect.poll(() => refusals.length).toBe(37);
    await expect.poll(async () => (await client.list()).totalSize).toBe(3);
    for (const refusal of refusals) expect(refusal).toContain('Large requests fill the 9437184 bytes');

    go();
    expect((await Promise.all(answers)).filter(Boolean)).toEqual(Array(3).fill(String(size)));
    await expect
      .poll(() => Promise.all(Array.from({ length: 3 }, send)))
      .toEqual(Array(3).fill(String(size)));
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
  const router = await cappedRouter();
  const { url, client, reasonFor } = router;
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
  expect(router.stderr).not.toContain('"level":"error"');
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
    const { url, client, go } = await cappedRouter(SMALL_HEAP);
    const { id } = await client.submit('long');
    await expect.poll(async () => answerOf(await client.get(id))?.length).toBe(8_000_000);
    const unread = await Promise.all(
      Array.from({ length: 20 }, () => exchange(url, { body: envelope(method, { id }) })),
    );
    go();
    for (const response of unread) expect(/x{4000}x*/.exec(await text(response))[0].length).toBe(8_000_000);
  },
);

test('many subscribers that do not read share one large event', async () => {
  const { url, client, go } = await cappedRouter(SMALL_HEAP);
  const { id } = await client.submit('hold, then an answer of 8000000');
  const subscribe = () => exchange(url, { body: envelope('SubscribeToTask', { id }) });
  const unread = await Promise.all(Array.from({ length: 20 }, subscribe));
  go();
  await expect.poll(async () => (await client.list()).tasks[0].status.state).toBe('TASK_STATE_COMPLETED');
  for (const response of unread) expect(/x{4000}x*/.exec(await text(response))[0].length).toBe(8_000_000);
});

test('tasks with large status messages are listed', async () => {
  const { client } = await cappedRouter();
  for (let n = 0; n < 60; n++) await client.send(`a status of ${4 * MIB}`);
  const { tasks, totalSize } = await client.list();
  expect([tasks.map((task) => statusTextOf(task).length), totalSize]).toEqual([Array(4).fill(4 * MIB), 60]);
});

test('jobs with large answers are listed over MCP', async () => {
  const router = await cappedRouter({ plugins: [{ use: 'mcp-outbound', agents: ['agent'], port: 0 }] });
  for (let n = 0; n < 20; n++) await router.client.send(`an answer of ${12 * MIB}`);
  const { tool } = await mcpClient(overHttp(/http:\S+\/mcp/.exec(router.stdout)[0]), 'agent');
  const { tasks } = await tool('tasks_list');
  expect(tasks.map((job) => job.result_chars)).toEqual(Array(20).fill(12 * MIB));
});

test('large events wait on disk for webhooks that fail, also over a restart', async () => {
  const plugins = [{ use: 'push-notifications', allowHosts: ['127.0.0.1'] }];
  const refused = new Set();
  let isUp = false;
  const hook = await receiver((response, _call, { artifactUpdate }) => {
    if (isUp || !artifactUpdate) return undefined;
    refused.add(artifactUpdate.taskId);
    return response.writeHead(503).end();
  });
  const first = await cappedRouter({ ...SMALL_HEAP, plugins });
  const configuration = { taskPushNotificationConfig: { url: hook.url } };
  for (let n = 0; n < 40; n++)
    expect(
      await first.reasonFor({ message: message(`an answer of ${3 * MIB}`), configuration }),
    ).toBeUndefined();
  await expect.poll(() => refused.size).toBe(40);
  first.child.kill();
  await first.exited;

  isUp = true;
  await cappedRouter({ ...SMALL_HEAP, plugins, home: first.home });
  await expect.poll(() => hook.words().filter((word) => word === 'COMPLETED').length).toBe(40);
  expect(hook.words().filter((word) => word.length === 3 * MIB).length).toBe(40);
});
