import { advise, assume, demand } from '../check.js';
import { newId } from '../session.js';
import { at, type JsonObject, listAt, textAt } from '../wire/json.js';
import { REQUEST_ID } from '../wire/json-rpc-client.js';
import { adviseNothingOf03, demandProtoJson } from '../wire/shapes.js';
import { type BindingCheck, JSON_BINDINGS } from './binding-check.js';

const VALID_PARTS: Record<string, JsonObject> = {
  'an empty text': { text: '' },
  'null as data': { data: null },
  'an array as data': { data: [1, 'two'] },
  'URL-safe base64 without padding': { raw: '-_8', mediaType: 'text/plain' },
  'null beside the content': { text: 'x', url: null, metadata: null },
};

const WRONG_TYPES: Record<string, { message?: JsonObject; configuration?: JsonObject }> = {
  'an object as text': { message: { parts: [{ text: { a: 1 } }] } },
  'a string as parts': { message: { parts: 'x' } },
  'null among the parts': { message: { parts: [null] } },
  'two contents in one part': { message: { parts: [{ text: 'x', data: {} }] } },
  'an array as metadata': { message: { metadata: [1] } },
  'a fractional historyLength': { configuration: { historyLength: 1.5 } },
  'a string as returnImmediately': { configuration: { returnImmediately: 'perhaps' } },
};

export const encodingChecks: BindingCheck[] = [
  {
    id: 'json.envelope',
    section: '§9.1, §9.3',
    level: 'MUST',
    title: "A reply is JSON-RPC 2.0 in application/json, with the request's id",
    on: ['JSONRPC'],
    async run(session) {
      const reply = await session.sent();
      demand(String(reply.headers['content-type']).startsWith('application/json'), 'application/json', reply);
      const isEnvelope = at(reply.body, 'jsonrpc') === '2.0' && at(reply.body, 'id') === REQUEST_ID;
      demand(isEnvelope, 'jsonrpc "2.0" and the id of the request', reply);
    },
  },
  {
    id: 'json.rest-media-type',
    section: '§11.1',
    level: 'SHOULD',
    title: 'A reply is application/a2a+json',
    on: ['HTTP+JSON'],
    async run(session) {
      const reply = await session.sent();
      demand(
        String(reply.headers['content-type']).startsWith('application/a2a+json'),
        'application/a2a+json',
        reply,
      );
    },
  },
  {
    id: 'json.rest-requests',
    section: '§11.1, §11.3',
    level: 'SHOULD',
    title: 'REST takes application/json too, and a subscription by GET too',
    on: ['HTTP+JSON'],
    async run(session) {
      const message = session.message('complete', { taskId: newId() });
      const reply = await session.send(message, undefined, {
        headers: { 'content-type': 'application/json' },
      });
      session.demandError(reply, 'TASK_NOT_FOUND', 'an application/json send to an unknown task');
      const stream = await session.stream(
        'SubscribeToTask',
        { id: (await session.finished()).id },
        { method: 'GET' },
      );
      session.demandError(stream, 'UNSUPPORTED_OPERATION', 'a GET subscription to a task that has ended');
    },
  },
  {
    id: 'json.writes',
    section: '§5.5, §5.6',
    level: 'MUST',
    title: 'Replies have camelCase keys, enum names, UTC times and nothing of 0.3',
    on: JSON_BINDINGS,
    async run(session) {
      const reply = await session.sent();
      assume(reply.result, 'the send had no result');
      const stream = session.server.can('streaming') ? await session.streamed() : undefined;
      for (const check of [demandProtoJson, adviseNothingOf03]) {
        check(reply.result, reply);
        if (stream) check(stream.events, stream);
      }
    },
  },
  {
    id: 'json.reads',
    section: '§5.5',
    level: 'SHOULD',
    title: 'Snake case, integer enums, numeric strings, null and empty ids are read as ProtoJSON says',
    on: JSON_BINDINGS,
    turns: 1,
    async run(session) {
      const { messageId, parts } = session.message();
      const metadata = { snake_key: 1 };
      const message = { message_id: messageId, role: 1, parts, task_id: '', context_id: null, metadata };
      const reply = await session.send(message, { history_length: '10', return_immediately: null });
      demand(reply.result, 'the message to be taken', reply);
      const kept = listAt(reply.result, 'task.history').find((item) => textAt(item, 'role') === 'ROLE_USER');
      if (!kept) return;
      demand(at(kept, 'messageId') === messageId, 'message_id to be read as messageId', reply);
      demand(at(kept, 'metadata.snakeKey') === undefined, 'the keys of metadata to stay as they are', reply);
    },
  },
  {
    id: 'json.odd-values',
    section: '§5.6.1',
    level: 'MUST',
    title: 'Odd but valid parts and times pass validation',
    on: JSON_BINDINGS,
    async run(session) {
      for (const time of ['2020-01-01T00:00:00Z', '2020-01-01T00:00:00.123456789Z']) {
        const reply = await session.call('ListTasks', { contextId: newId(), statusTimestampAfter: time });
        demand(!reply.error, `the time ${time} to be read`, reply);
      }
      // An unknown task stops the message after its validation and before it costs a turn.
      for (const [occasion, part] of Object.entries(VALID_PARTS)) {
        const reply = await session.send(session.message('complete', { taskId: newId(), parts: [part] }));
        const isValid =
          session.isError(reply, 'TASK_NOT_FOUND') || session.isError(reply, 'CONTENT_TYPE_NOT_SUPPORTED');
        advise(isValid, `${occasion} to pass validation, and the unknown task to be missed`, reply);
      }
    },
  },
  {
    id: 'json.wrong-types',
    section: '§3.3.2, §14.1.1',
    level: 'MUST',
    title: 'Values of a wrong type are refused',
    on: JSON_BINDINGS,
    async run(session) {
      for (const [occasion, { message, configuration }] of Object.entries(WRONG_TYPES)) {
        const reply = await session.send(session.message('complete', message), configuration);
        session.demandError(reply, 'INVALID_PARAMS', occasion);
      }
    },
  },
  {
    id: 'json.unknown-fields',
    section: '§5.7',
    level: 'SHOULD',
    title: 'Unknown fields are ignored',
    on: JSON_BINDINGS,
    async run(session) {
      const reply = await session.call('GetTask', { id: (await session.first()).id, fieldOfTheFuture: 'x' });
      demand(!reply.error, 'the task', reply);
    },
  },
];
