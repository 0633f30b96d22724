import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { chunk, DIALECTS, dialectPeer, task } from '../../adapters/a2a-peer/dialects.fixture.js';
import { answerOf, statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { commandIn } from '../cli.fixture.js';

const MIB = 1024 * 1024;
const OPENING =
  '{"result":{"task":{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"parts":[';
const CLOSING = ']}]}}}';

/** Writes `filler` between `before` and `after`, until there are `mib` MiB of it. */
const pouring =
  (before, filler, mib, after) =>
  ({ response }) =>
    Readable.from([before, ...Array(mib).fill(filler.repeat(MIB / filler.length)), after]).pipe(response);

const hugeText = (prefix = '') => pouring(`${prefix}${OPENING}{"text":"`, 'x', 130, `"}${CLOSING}\n\n`);
const smallValues = (prefix = '') => pouring(`${prefix}${OPENING}{"data":[`, '[1],', 7, `[]]}${CLOSING}\n\n`);

const REPLIES = {
  'a task of 130 MiB': hugeText(),
  'an event of 130 MiB': hugeText('data: '),
  'small values': smallValues(),
  'an event of small values': smallValues('data: '),
  'an event of many lines': pouring('', 'data: 1\n', 7, '\n'),
  'deep values': pouring(`${OPENING}{"data":`, '[', 1, ''),
  'many events of small values': ({ stream }) => {
    const artifact = { artifactId: 'a', parts: [{ data: Array(10_000).fill([]) }] };
    stream(task('working'), ...Array(500).fill({ ...chunk('', true), artifact }));
  },
};

/** A router in front of a peer. It dies if its heap passes 192 MB. */
async function cappedRouterTo(answer) {
  const peer = await dialectPeer(DIALECTS[0], (call) =>
    call.text === 'alive' ? call.result(task('completed', { answer: 'yes' })) : answer(call),
  );
  const home = tempFolder();
  const config = {
    agents: { agent: { backend: { use: 'a2a-peer', url: peer.url }, concurrency: 4 } },
    plugins: [{ use: 'a2a-inbound', port: 0, agents: ['agent'] }],
  };
  const file = join(home, 'a2a-router.config.json');
  writeFileSync(file, JSON.stringify(config));
  const env = { NODE_OPTIONS: '--max-old-space-size=192 --max-semi-space-size=16' };
  const { client } = await commandIn(home, env).start(['--config', file]);
  return { peer, client };
}

test('four replies at once that are too large end as that, and the router goes on', async () => {
  const { peer, client } = await cappedRouterTo((call) =>
    (REPLIES[call.text] ?? (() => call.error(-32002, 'no')))(call),
  );
  for (const name of Object.keys(REPLIES)) {
    peer.calls.length = 0;
    for (const ended of await Promise.all([1, 2, 3, 4].map(() => client.send(name))))
      expect(statusTextOf(ended), name).toMatch(/^OUTPUT_TOO_LARGE: .*The work has run/);
    expect(
      peer.calls.filter(({ operation }) => operation !== 'cancel'),
      name,
    ).toHaveLength(4);
  }
  expect(answerOf(await client.send('alive'))).toBe('yes');
});

test('a task that is too large to read is read once, and told to stop', async () => {
  const { peer, client } = await cappedRouterTo((call) => {
    if (call.operation === 'send') return call.result(task('working'));
    return call.operation === 'get' ? hugeText()(call) : call.error(-32004, 'no');
  });
  expect((await client.send('go')).metadata).toMatchObject({
    errorCode: 'output_too_large',
    computationStopped: 'unknown',
  });
  expect(peer.calls.map(({ operation }) => operation)).toEqual(['send', 'subscribe', 'get', 'cancel']);
});

test('four answers at once that are just within the limits come whole', async () => {
  const data = Array(20_000).fill([1]);
  const text = 'x'.repeat(7.5 * MIB);
  const artifacts = [{ artifactId: 'a', parts: [{ text }, { data }] }];
  const { client } = await cappedRouterTo(({ stream }) => stream({ ...task('completed'), artifacts }));
  for (const ended of await Promise.all([1, 2, 3, 4].map(() => client.send('go'))))
    expect([answerOf(ended) === text, ended.artifacts[0].parts[1].data.length]).toEqual([true, 20_000]);
});
