import { describe, expect, test } from 'vitest';
import { ReplyReader } from './replies.js';
import { requestFor } from './requests.js';

const read = (value, isRest03 = false) => new ReplyReader(isRest03).event(value);
const metadata = { key: 'value' };
const ids = { taskId: 't', contextId: 'c' };
const extensions = ['urn:example'];

/** The same parts in each spelling. 0.3's REST has their names and metadata only in its later releases. */
const PARTS = {
  current: [
    { text: 'a', metadata },
    { data: { data: 1 }, metadata },
    { raw: 'AAEC', mediaType: 'image/png', filename: 'a.png', metadata },
    { url: 'https://files.example/a', mediaType: 'text/csv', filename: 'a.csv', metadata },
  ],
  rpc03: [
    { kind: 'text', text: 'a', metadata },
    { kind: 'data', data: { data: 1 }, metadata },
    { kind: 'file', file: { bytes: 'AAEC', mimeType: 'image/png', name: 'a.png' }, metadata },
    { kind: 'file', file: { uri: 'https://files.example/a', mimeType: 'text/csv', name: 'a.csv' }, metadata },
  ],
  rest03: [
    { text: 'a', metadata },
    { data: { data: { data: 1 } }, metadata },
    { file: { fileWithBytes: 'AAEC', mimeType: 'image/png', name: 'a.png' }, metadata },
    { file: { file_with_uri: 'https://files.example/a', mime_type: 'text/csv', name: 'a.csv' }, metadata },
  ],
};

const messageOf = (parts, role = 'ROLE_AGENT') => ({
  messageId: 'm',
  ...ids,
  role,
  parts,
  metadata,
  extensions,
  referenceTaskIds: ['earlier'],
});

function everyEvent(parts) {
  const artifact = { artifactId: 'a', name: 'n', description: 'd', parts, metadata, extensions };
  const status = {
    state: 'TASK_STATE_WORKING',
    message: messageOf(parts),
    timestamp: '2027-01-01T00:00:00Z',
  };
  return [
    {
      task: {
        id: 't',
        contextId: 'c',
        status,
        artifacts: [artifact],
        history: [messageOf(parts, 'ROLE_USER')],
        metadata,
      },
    },
    { message: messageOf(parts) },
    { statusUpdate: { ...ids, status, metadata } },
    { artifactUpdate: { ...ids, artifact, append: true, lastChunk: true } },
  ];
}

describe('no field is lost', () => {
  test.each(Object.keys(PARTS))('on the way in, from %s', (spelling) => {
    const events = everyEvent(PARTS[spelling]).map((event) =>
      spelling === 'rpc03' ? Object.values(event)[0] : event,
    );
    expect(events.map((event) => read(event, spelling === 'rest03'))).toEqual(everyEvent(PARTS.current));
  });

  const sent = messageOf(PARTS.current, 'ROLE_USER');
  const bodyFor = (binding, version) => {
    const call = { method: 'SendMessage', params: { message: sent, metadata } };
    return JSON.parse(requestFor(call, { url: 'https://peer.example', binding, version }).body);
  };

  test('on the way out', () => {
    expect(bodyFor('JSONRPC', '1.0').params).toEqual({ message: sent, metadata });
    expect(bodyFor('HTTP+JSON', '1.0')).toEqual({ message: sent, metadata });
    expect(bodyFor('JSONRPC', '0.3').params).toMatchObject({
      message: { ...messageOf(PARTS.rpc03, 'user'), kind: 'message' },
      metadata,
    });
  });

  test("but for those that 0.3.0's REST does not have, which a strict server would refuse", () => {
    expect(bodyFor('HTTP+JSON', '0.3').message).toEqual({
      ...sent,
      parts: undefined,
      referenceTaskIds: undefined,
      content: [
        { text: 'a' },
        { data: { data: { data: 1 } } },
        { file: { fileWithBytes: 'AAEC', mimeType: 'image/png' } },
        { file: { fileWithUri: 'https://files.example/a', mimeType: 'text/csv' } },
      ],
    });
  });
});

const said = { parts: [{ text: '42' }] };

test.each([
  ["Pydantic's root", { root: { parts: [{ root: { kind: 'text', text: '42' } }] } }],
  ['a whole JSON-RPC reply', { jsonrpc: '2.0', id: 1, result: said }],
  ['a further result', { result: { message: said }, error: null }],
  ['empty metadata, which would keep chunks apart', { parts: [{ text: '42', metadata: {} }] }],
])('a message with %s is read', (_, value) => {
  expect(read(value)).toEqual({ message: { role: 'ROLE_AGENT', ...said } });
});

test.each(['input-required', 'input_required', 'INPUT_REQUIRED', 'TaskState.input_required', 6])(
  'the state %s is read',
  (state) => expect(read({ id: 't', status: { state } }).task.status.state).toBe('TASK_STATE_INPUT_REQUIRED'),
);

test.each([
  ['ok', /"result" is "ok"/],
  [{ output: '42' }, /"result" has no "task".*"output"/],
  [{ id: 't', status: { state: 'paused' } }, /"status.state" is "paused"/],
  [{ id: 't', status: 'completed', artifacts: 7 }, /"artifacts" is not a list/],
  [{ id: 't', status: 'completed', artifacts: [7] }, /"artifact" is 7/],
])('%j cannot be read, and the error names the field', (value, words) => {
  expect(() => read(value)).toThrow(words);
});

test.each([
  [{ text: '', raw: '', url: '', data: { a: 1 } }, { data: { a: 1 } }],
  [{ text: '', raw: '', url: 'https://files.example/a' }, { url: 'https://files.example/a' }],
  [{ text: '', raw: '', data: null }, { text: '' }],
  [{ raw: '' }, { raw: '' }],
  [{ raw: '-_8' }, { raw: '+/8=' }],
  [{ raw: 'aG\nk=\n' }, { raw: btoa('hi') }],
  [{ file: { bytes: 'data:text/plain;base64,aGk=' } }, { raw: btoa('hi') }],
  [{ file: { bytes: 'Hello, world!' } }, { raw: btoa('Hello, world!') }],
])('the part %j keeps its content', (given, expected) => {
  expect(read({ parts: [given] }).message.parts).toEqual([expected]);
});

test.each([
  ['are kept apart', [['report'], ['summary']], [0, 1]],
  ['are joined by append', [['a', true], ['b', true], ['c'], ['d', true]], [0, 0, 1, 1]],
  ['take the place of the one that they repeat', [['a'], ['ab'], ['c', true], ['abcd']], [0, 0, 0, 0]],
])('streamed artifacts without an id %s', (_, chunks, positions) => {
  const reader = new ReplyReader(false);
  const events = chunks.map(([text, append]) => reader.event({ artifact: { parts: [{ text }] }, append }));
  expect(events.map(({ artifactUpdate }) => artifactUpdate.artifact.artifactId)).toEqual(
    positions.map((at) => `artifact-${at}`),
  );
});

test("such an artifact comes after those of the stream's task", () => {
  const reader = new ReplyReader(false);
  reader.event({ id: 't', status: 'working', artifacts: [{ parts: ['one'] }, { parts: ['two'] }] });
  expect(reader.event({ artifact: { parts: ['three'] } })).toMatchObject({
    artifactUpdate: { artifact: { artifactId: 'artifact-2' } },
  });
});
