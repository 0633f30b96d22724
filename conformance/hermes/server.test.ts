import { expect, test } from 'vitest';
import { envelope, http, rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { answerOf, collect, statusTextOf } from '../../core/router.fixture.js';
import { scriptedHermes } from './hermes.fixture.js';

/** These are the quirks that the adapter's tests lean on; without them those would pass for nothing. */

test('a chunked request is taken as empty, and the 61st of a minute is refused', async () => {
  const { url } = await scriptedHermes();
  const body = envelope('ListTasks', {});
  expect((await http(url, { body, headers: { 'transfer-encoding': 'chunked' } })).body.error.code).toBe(
    -32601,
  );
  const statuses = await Promise.all(
    Array.from({ length: 60 }, async () => (await http(url, { body })).status),
  );
  expect(statuses.filter((status) => status === 429)).toHaveLength(1);
});

test('a resend runs twice, and every read has new ids', async () => {
  const hermes = await scriptedHermes();
  const { send, get } = rpcClient(hermes.url);
  const [first, second] = [await send('a', { messageId: 'm' }), await send('a', { messageId: 'm' })];
  expect([hermes.heard, first.id === second.id, first.metadata]).toEqual([['a', 'a'], false, undefined]);
  expect((await get(first.id)).artifacts[0].artifactId).not.toBe(first.artifacts[0].artifactId);
});

test('a closed stream fails the task, whose late reply completes the next one', async () => {
  const hermes = await scriptedHermes();
  const { stream, send, get } = rpcClient(hermes.url);
  const events = stream('hold one', { contextId: 'c' });
  const { id } = (await events.next()).value.task;
  await events.return();
  await expect.poll(async () => statusTextOf(await get(id))).toBe('[client disconnected]');

  const next = send('hold two', { contextId: 'c' });
  await expect.poll(() => hermes.heard).toHaveLength(2);
  hermes.release('hold one');
  expect(answerOf(await next)).toBe('Re: hold one');
});

test('the sixth message is rejected by a lone status, whose reason is not stored', async () => {
  const { stream, send, get } = rpcClient((await scriptedHermes()).url);
  for (let n = 0; n < 5; n++) await send('a', { contextId: 'c' });
  const [{ statusUpdate }, ...rest] = await collect(stream('a', { contextId: 'c' }));
  expect([statusTextOf(statusUpdate), rest]).toEqual([expect.stringMatching(/^Anti-loop protection/), []]);
  expect(statusTextOf(await get(statusUpdate.taskId))).toBe('');
});
