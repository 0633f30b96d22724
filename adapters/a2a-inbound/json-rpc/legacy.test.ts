import { expect, test } from 'vitest';
import { message } from '../../../core/router.fixture.js';
import { serve } from '../inbound.fixture.js';

const metadata = { mine: null };

/** Each kind of part, in the spellings of 0.3 and of 1.0. */
const PARTS = [
  [
    { kind: 'text', text: '', metadata },
    { text: '', metadata },
  ],
  [
    { kind: 'file', file: { bytes: 'AP8=', mimeType: 'application/zip', name: 'a.zip' }, metadata },
    { raw: 'AP8=', mediaType: 'application/zip', filename: 'a.zip', metadata },
  ],
  [{ kind: 'file', file: { uri: 'urn:file' } }, { url: 'urn:file' }],
  [
    { kind: 'data', data: { value: 1 }, metadata },
    { data: { value: 1 }, metadata },
  ],
  [{ kind: 'data', data: { value: null }, metadata: { data_part_compat: true } }, { data: null }],
  [
    { kind: 'data', data: { value: [1] }, metadata: { ...metadata, data_part_compat: true } },
    { data: [1], metadata },
  ],
];
const [legacyParts, parts] = [0, 1].map((at) => PARTS.map((pair) => pair[at]));

test('each field of a 0.3 message and of its task has its counterpart in 1.0', async () => {
  const artifact = {
    artifactId: 'a',
    name: 'A',
    description: 'All of it',
    metadata,
    extensions: ['urn:one'],
  };
  const run = () => [{ artifact: { ...artifact, parts }, lastChunk: true }];
  const { client } = await serve({}, { backend: { name: 'all', run } });
  const { id } = await client.send('earlier');
  const fields = {
    messageId: 'm',
    contextId: 'c',
    metadata,
    extensions: ['urn:one'],
    referenceTaskIds: [id],
  };
  const sent = { ...fields, kind: 'message', role: 'user', parts: legacyParts };

  const { result: task } = await client.call('message/send', { message: sent });
  expect(task.history).toEqual([{ ...sent, taskId: task.id }]);
  expect(task.artifacts).toEqual([{ ...artifact, parts: legacyParts }]);
  expect((await client.get(task.id)).history).toEqual([message('', { ...fields, parts, taskId: task.id })]);
});

test('data that has the mark of a wrapped value, and more than that value, is kept whole', async () => {
  const { client } = await serve();
  const part = { data: { value: 1, more: 2 }, metadata: { data_part_compat: true } };
  const { result } = await client.call('message/send', { message: message('', { parts: [part] }) });
  expect((await client.get(result.id)).history[0].parts).toEqual([part]);
});
