import { describe, expect, test } from 'vitest';
import { serve } from '../../../adapters/a2a-inbound/inbound.fixture.js';
import {
  chunk,
  DIALECTS,
  dialectPeer,
  said,
  task,
  update,
} from '../../../adapters/a2a-peer/dialects.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn } from '../../cli.fixture.js';

const send = (url, ...options) => commandIn(tempFolder()).run(['send', url, 'go', ...options]);

test("a router's large result comes whole, also to a repeat", async () => {
  const patch = '+ a line\n'.repeat(600_000);
  const run = () => [
    { artifact: { artifactId: 'reply', parts: [{ text: 'Done.' }] } },
    { artifact: { artifactId: 'diff', parts: [{ text: patch }] } },
  ];
  const { url } = await serve({}, { backend: { name: 'patcher', run } });
  expect(await send(url, '--message-id', 'm')).toMatchObject({ status: 0, stdout: 'Done.\n' });
  const { status, stdout } = await send(url, '--message-id', 'm', '--json');
  expect([status, JSON.parse(stdout).task.artifacts[1].parts[0].text === patch]).toEqual([0, true]);
});

test('an answer that is streamed as Messages is printed whole, and no task is named', async () => {
  const peer = await dialectPeer(DIALECTS[0], ({ stream }) => stream(said('4'), said('2')));
  const { status, stdout, stderr } = await send(peer.url);
  expect([status, stdout, stderr]).toEqual([0, '42\n', expect.not.stringMatching(/task/i)]);
});

describe("another agent's", () => {
  const working = task('working');
  const done = task('completed', { answer: '42' });
  const recorded = task('completed', { history: [said('42')] });
  const peerWith = (events, stored) =>
    dialectPeer(DIALECTS[0], (call) => {
      if (call.operation === 'send') return call.stream(...events);
      return stored ? call.result(stored) : call.error(-32001, 'gone');
    });

  test.each([
    ['in the history', [recorded]],
    ['in the history of a read', [working, update('completed')], recorded],
    ['in a stream without a task', [chunk('42'), update('completed')]],
    ['in a Message within the task', [working, said('42'), update('completed')]],
    ['in a Message before a cut', [working, said('42')], task('completed')],
    ['after a stream that stops early', [working, chunk('4')], done],
  ])('answer %s is printed', async (_, events, stored) => {
    const peer = await peerWith(events, stored);
    expect([await send(peer.url), peer.sent()]).toMatchObject([{ status: 0, stdout: '42\n' }, ['go']]);
  });

  test.each([
    ['internal error', () => dialectPeer(DIALECTS[0], ({ error }) => error(-32603, 'boom'))],
    ['504', () => dialectPeer(DIALECTS[0], ({ response }) => response.writeHead(504).end())],
    ['forgotten task', () => peerWith([working])],
  ])('%s is an unknown outcome, and invites no resend', async (_, start) => {
    const { status, stderr } = await send((await start()).url);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/OUTCOME_UNKNOWN.*may have run/)]);
    expect(stderr).not.toMatch(/refused|--message-id/);
  });
});
