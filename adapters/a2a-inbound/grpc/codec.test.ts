import * as sdk from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import * as grpc from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { message } from '../../../core/router.fixture.js';
import { sdkClient } from '../clients.fixture.js';
import { http, rpcClient, serve } from '../inbound.fixture.js';

const FIELDS = { metadata: { none: null, empty: '', nested: [{ parts: [{}] }] }, extensions: ['urn:one'] };
const PARTS = [
  { text: '' },
  { text: '\uFEFFa\0😀', mediaType: 'text/markdown', filename: 'a.md', metadata: { zero: 0 } },
  { raw: 'AP8=', mediaType: 'application/zip', filename: 'a.zip' },
  { raw: '' },
  { url: 'urn:file' },
  ...[false, 0, '', [], {}, [null, 1e-7, 2 ** 53]].map((data) => ({ data })),
];

/** Calls with bytes of the test's own, for what the SDK's client cannot send or read. */
async function rawClient(url) {
  const { body } = await http(`${url}/.well-known/agent-card.json`, { method: 'GET' });
  const address = body.supportedInterfaces.find(({ protocolBinding }) => protocolBinding === 'GRPC').url;
  const client = new grpc.Client(address, grpc.credentials.createInsecure());
  onTestFinished(() => client.close());
  const asIs = (bytes) => Buffer.from(bytes);
  return (method, bytes) =>
    new Promise((resolve, reject) => {
      client.makeUnaryRequest(A2AService[method].path, asIs, asIs, bytes, (error, reply) =>
        error ? reject(error) : resolve(reply),
      );
    });
}

const sending = (parts) =>
  A2AService.sendMessage.requestSerialize(
    sdk.SendMessageRequest.fromJSON({ message: message('', { parts }) }),
  );
const swap = (bytes, from, to) => Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1');

test('each field of a message, a task and its events is the same over gRPC as in JSON', async () => {
  const artifact = { artifactId: 'a', name: 'A', description: 'All of it', parts: PARTS, ...FIELDS };
  const chunk = { artifactId: 'a', parts: [{ data: null }] };
  const run = () => [
    { artifact },
    { artifact: chunk, append: true, lastChunk: true },
    { status: { state: 'TASK_STATE_COMPLETED', message: { parts: PARTS } }, metadata: FIELDS.metadata },
  ];
  const { url, client } = await serve({ grpcPort: 0 }, { backend: { name: 'all', run } });
  const overGrpc = await sdkClient(url, 'GRPC');

  const events = await overGrpc.stream('a');
  expect(events.flatMap(({ artifactUpdate }) => artifactUpdate ?? [])).toMatchObject([
    { artifact },
    { artifact: chunk, append: true, lastChunk: true },
  ]);

  const sent = { parts: PARTS, contextId: 'mine', referenceTaskIds: [events[0].task.id], ...FIELDS };
  const task = await overGrpc.send('', sent);
  expect(task.history[0]).toMatchObject(sent);
  expect(task).toEqual(await client.get(task.id));
  expect(await overGrpc.get({ id: task.id, historyLength: 0 })).not.toHaveProperty('history');
  const page = {
    contextId: 'mine',
    status: 'TASK_STATE_COMPLETED',
    pageSize: 1,
    historyLength: 1,
    includeArtifacts: true,
  };
  expect({ nextPageToken: '', ...(await overGrpc.list(page)) }).toEqual(await rpcClient(url).list(page));
});

test('the key __proto__ is kept in both directions', async () => {
  const { url, client } = await serve({ grpcPort: 0 });
  const call = await rawClient(url);
  const parts = [{ text: '--proto--' }, { data: { '--proto--': { a: 1 } } }];
  const reply = await call('sendMessage', swap(sending(parts), '--proto--', '__proto__'));

  const { value: task } = A2AService.sendMessage.responseDeserialize(
    swap(reply, '__proto__', '--proto--'),
  ).payload;
  expect(sdk.Task.toJSON(task).history[0].parts).toEqual(parts);
  expect(JSON.stringify((await client.get(task.id)).history[0].parts)).toBe(
    '[{"text":"__proto__"},{"data":{"__proto__":{"a":1}}}]',
  );
});

test('what JSON cannot hold is refused, and not changed', async () => {
  const { url, client } = await serve({ grpcPort: 0 });
  const call = await rawClient(url);
  await expect(call('sendMessage', sending([{ data: [NaN] }]))).rejects.toThrow(/INVALID_ARGUMENT.*NaN/);
  await expect(call('sendMessage', swap(sending([{ text: 'caf?' }]), 'caf?', 'café'))).rejects.toThrow(
    /INVALID_ARGUMENT.*UTF-8/,
  );
  expect((await client.list()).totalSize).toBe(0);
});

test('a listing from a nanosecond after a task leaves it out', async () => {
  const { url, client } = await serve({ grpcPort: 0 });
  const call = await rawClient(url);
  const time = Date.parse((await client.send('a')).status.timestamp);
  const countFrom = async (nanosLater) => {
    const request = new BinaryWriter().tag(7, WireType.LengthDelimited).fork();
    request.tag(1, WireType.Varint).int64(Math.floor(time / 1000));
    request.tag(2, WireType.Varint).int32((time % 1000) * 1e6 + nanosLater);
    return A2AService.listTasks.responseDeserialize(await call('listTasks', request.join().finish()))
      .totalSize;
  };
  expect([await countFrom(0), await countFrom(1)]).toEqual([1, 0]);
});
