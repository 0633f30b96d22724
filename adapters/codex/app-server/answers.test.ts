import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { GetTaskRequest, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { ClientFactory } from '@a2a-js/sdk/client';
import { expect, test } from 'vitest';
import { deferred } from '../../../core/control/index.js';
import { textOf } from '../../../core/index.js';
import { answerOf, collect, message, statusTextOf, streamedAnswer } from '../../../core/router.fixture.js';
import { serveCodex } from './codex.fixture.js';

test('the SDK client sends, streams and reads from the card alone', async () => {
  const { url } = await serveCodex();
  const client = await new ClientFactory().createFromUrl(url);
  const request = (text) => SendMessageRequest.fromJSON({ message: message(text) });

  const task = Task.toJSON(await client.sendMessage(request('Grüße 👋 \u2028 to you')));
  expect(task.status.state).toBe('TASK_STATE_COMPLETED');
  expect(task.artifacts).toEqual([
    {
      artifactId: `artifact-${task.id}`,
      name: 'Codex response',
      parts: [{ text: 'Grüße 👋 \u2028 to you' }],
    },
  ]);
  expect(Task.toJSON(await client.getTask(GetTaskRequest.fromJSON({ id: task.id })))).toEqual(task);
  const events = (await collect(client.sendMessageStream(request('one two three')))).map(
    StreamResponse.toJSON,
  );
  expect(streamedAnswer(events)).toBe('one two three');
  expect(events.filter((event) => event.artifactUpdate).length).toBeGreaterThanOrEqual(3);
});

const cutOnce = (first, second) => {
  const seen = new Set();
  return ({ threadId }, reply) => {
    if (seen.has(threadId)) return second(reply);
    seen.add(threadId);
    first(reply);
    reply.cut();
  };
};

test.each([
  ['a plain answer', (_, reply) => reply.say(['The ', 'answer']), 'The answer'],
  [
    'a stream cut in mid-message',
    cutOnce(
      (r) => r.open().write('A wrong start'),
      (r) => r.say(['The ', 'answer']),
    ),
    'The answer',
  ],
  [
    'a stream cut after a message',
    cutOnce(
      (r) => r.say('The answer'),
      (r) => r.say(['The ', 'answer']),
    ),
    'The answer',
  ],
  [
    'a retry that says less',
    cutOnce(
      (r) => r.open().write('The answer is long'),
      (r) => r.say('The'),
    ),
    'The',
  ],
  ['two final messages', (_, reply) => ['One.', 'Two.'].forEach((text) => reply.say(text)), 'One.\n\nTwo.'],
  [
    'messages without a phase',
    (_, reply) => ['Let me see.', 'Done.'].forEach((text) => reply.say(text, null)),
    'Done.',
  ],
  ['no answer at all', (_, reply) => reply.say('Only a remark.', 'commentary'), ''],
])('blocking, streamed and polled reads agree on %s', async (_, script, expected) => {
  const { send, stream, submit, reach } = await serveCodex({}, { script, streamRetries: 2 });
  const [blocking, events, polled] = await Promise.all([
    send('go'),
    collect(stream('go')),
    submit('go').then(({ id }) => reach(id, 'COMPLETED')),
  ]);
  expect([answerOf(blocking), streamedAnswer(events), answerOf(polled)]).toEqual([
    expected,
    expected,
    expected,
  ]);
  expect(polled.artifacts[0].parts).toHaveLength(1);
  expect(statusTextOf(polled)).toBe(expected ? '' : 'Codex finished without an answer.');
});

test('commentary and commands are WORKING messages, and no part of the answer or the log', async () => {
  const script = ({ toolOutputs }, reply) => {
    if (toolOutputs.length > 0) return reply.say('Done.');
    reply.say('Let me look.', 'commentary');
    reply.command('echo confidential', { login: false });
  };
  const { stream, logLines } = await serveCodex({}, { script });
  const events = await collect(stream('a confidential prompt'));
  const working = events.filter(({ statusUpdate }) => statusUpdate?.status.state === 'TASK_STATE_WORKING');

  expect(working.map(({ statusUpdate }) => textOf(statusUpdate.status.message?.parts))).toEqual([
    '',
    'Let me look.',
    expect.stringMatching(/^Running: .*echo confidential/),
  ]);
  expect(streamedAnswer(events)).toBe('Done.');
  expect(logLines.join()).not.toContain('confidential');
});

test('closing a stream leaves the task running, and a subscriber in mid-answer sees no hole and no overlap', async () => {
  const words = Array.from({ length: 400 }, (_, n) => `${n} `);
  const joined = deferred();
  const script = async (_, reply) => {
    const answer = reply.open();
    for (const [n, word] of words.entries()) {
      answer.write(word);
      await (n === 300 ? joined.promise : new Promise((resolve) => setTimeout(resolve, 1)));
    }
    answer.end();
  };
  const { stream, subscribe, get } = await serveCodex({}, { script });
  let id;
  for await (const { artifactUpdate } of stream('count')) {
    id = artifactUpdate?.taskId;
    if (id) break;
  }
  const subscription = subscribe(id);
  const { value: first } = await subscription.next();
  joined.resolve();

  expect(streamedAnswer([first, ...(await collect(subscription))])).toBe(words.join(''));
  expect(answerOf(first.task)).toMatch(/^0 /);
  expect(answerOf(first.task)).not.toContain('399');
  expect(answerOf(await get(id))).toBe(words.join(''));
});

test('all text parts reach Codex, also with half of a surrogate pair', async () => {
  const { send } = await serveCodex();
  const parts = [{ text: 'one \ud83d' }, { text: 'twö' }];
  expect(answerOf(await send('', { parts }))).toBe('one \ufffd\ntwö');
});

test.each([
  ['past the limit of Codex', 'x'.repeat(1_048_577), /at most 1048576 characters/],
  ['that is blank', ' \n', /holds no text/],
])('text %s is refused and creates nothing', async (_, text, complaint) => {
  const { send, list } = await serveCodex();
  await expect(send(text)).rejects.toThrow(complaint);
  expect((await list()).totalSize).toBe(0);
});

test('a task does not end while a sub-agent that its turn has started still works', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    if (toolOutputs.length > 0) return reply.say('over');
    if (prompt !== 'delegate') return reply.command('sleep 2; touch late', { login: false });
    const task = JSON.stringify({ task_name: 'helper', message: 'work', fork_turns: 'none' });
    reply.item({
      type: 'function_call',
      namespace: 'collaboration',
      name: 'spawn_agent',
      call_id: 'c',
      arguments: task,
    });
  };
  const { send, workspace } = await serveCodex({ sandbox: 'workspace-write' }, { script });
  expect([answerOf(await send('delegate')), existsSync(join(workspace, 'late'))]).toEqual(['over', true]);
});
