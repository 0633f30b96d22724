import fc from 'fast-check';
import { expect, test } from 'vitest';
import { keptAlive, rpcClient, serve } from './inbound.fixture.js';

const SEEDED = { seed: Number(process.env.SEED ?? 20261231), numRuns: 400 };
const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
const object = fc
  .dictionary(fc.string(), json, { maxKeys: 3 })
  .map((value) => JSON.parse(JSON.stringify(value)));
const named = { filename: fc.string({ minLength: 1 }), metadata: object };
const bytes = fc.uint8Array().map((value) => Buffer.from(value).toString('base64'));
const part = fc.oneof(
  ...Object.entries({ text: fc.string({ unit: 'binary' }), raw: bytes, url: fc.webUrl(), data: json }).map(
    ([key, content]) =>
      fc.record({ [key]: content, ...named }, { requiredKeys: [key], noNullPrototype: true }),
  ),
);
const message = fc.record(
  {
    messageId: fc.uuid(),
    role: fc.constant('ROLE_USER'),
    parts: fc.array(part, { minLength: 1, maxLength: 4 }),
    metadata: object,
  },
  { noNullPrototype: true },
);

const anyAgent = { backend: { name: 'quiet', run: () => [] }, deduplicate: false };

test('any valid message is stored as it was sent, in each spelling that ProtoJSON allows', async () => {
  const client = rpcClient((await serve({}, anyAgent)).url, {}, keptAlive());
  const respelt = ({ messageId, parts, metadata }) => ({
    message_id: messageId,
    role: 1,
    context_id: null,
    taskId: '',
    unknown: 1,
    metadata,
    parts: parts.map((one) =>
      one.raw === undefined ? one : { ...one, raw: Buffer.from(one.raw, 'base64').toString('base64url') },
    ),
  });
  const isKept = fc.asyncProperty(message, fc.boolean(), async (sent, respell) => {
    const { result, error } = await client.call('SendMessage', { message: respell ? respelt(sent) : sent });
    expect(error).toBeUndefined();
    expect(result.task.history).toEqual([
      { ...sent, taskId: result.task.id, contextId: result.task.contextId },
    ]);
  });
  await fc.assert(isKept, SEEDED);
});

test('any value in any place of a request is taken, or refused as bad input with nothing stored', async () => {
  const { url, router } = await serve({}, anyAgent);
  const client = rpcClient(url, {}, keptAlive());
  const places = {
    SendMessage: [
      'message',
      'message.messageId',
      'message.role',
      'message.parts',
      'message.parts.0',
      'message.parts.0.raw',
      'message.parts.0.mediaType',
      'message.contextId',
      'message.taskId',
      'message.metadata',
      'message.metadata.origin',
      'message.extensions',
      'configuration',
      'configuration.historyLength',
      'configuration.returnImmediately',
      'metadata',
    ],
    'message/send': [
      'message',
      'message.parts',
      'message.parts.0',
      'message.parts.0.file',
      'configuration',
      'configuration.blocking',
    ],
    GetTask: ['id', 'historyLength'],
    CancelTask: ['id'],
    ListTasks: [
      'contextId',
      'status',
      'pageSize',
      'pageToken',
      'statusTimestampAfter',
      'historyLength',
      'includeArtifacts',
    ],
  };
  const place = fc.constantFrom(
    ...Object.entries(places).flatMap(([method, paths]) => paths.map((path) => [method, path])),
  );
  let stored = 0;
  const outcomes = new Set();
  const isHandled = fc.asyncProperty(message, place, json, async (valid, [method, path], value) => {
    const params = structuredClone({ message: valid, configuration: {}, id: 'none' });
    const keys = path.split('.');
    keys.slice(0, -1).reduce((holder, key) => holder[key], params)[keys.at(-1)] = value;
    const { error } = await client.call(method, params);
    outcomes.add(error?.code);
    const before = stored;
    stored = (await router.listTasks({ pageSize: 1 })).totalSize;
    expect(stored - before).toBe(!error && /send/i.test(method) ? 1 : 0);
  });
  await fc.assert(isHandled, { ...SEEDED, numRuns: 1500 });
  expect(outcomes).toEqual(new Set([undefined, -32602, -32001]));
});
