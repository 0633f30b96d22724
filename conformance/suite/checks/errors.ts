import { demand } from '../check.js';
import { newId, type Session } from '../session.js';
import { detailIn } from '../wire/errors.js';
import { callHttp } from '../wire/http.js';
import { at, listAt, textAt } from '../wire/json.js';
import { postTo, REQUEST_ID, unwrapJsonRpc } from '../wire/json-rpc-client.js';
import type { BindingCheck } from './binding-check.js';

const notFound = (session: Session) => session.call('GetTask', { id: newId() });

const BAD_REQUESTS: [occasion: string, body: string, code: number][] = [
  ['a body that is not JSON', '{"jsonrpc":', -32700],
  ['another JSON-RPC version', '{"jsonrpc":"1.0","id":1,"method":"GetTask","params":{"id":"x"}}', -32600],
  ['a request without a method', '{"jsonrpc":"2.0","id":1,"params":{}}', -32600],
  ['an unknown method', '{"jsonrpc":"2.0","id":1,"method":"NoSuchMethod","params":{}}', -32601],
];

async function demandErrorInfo(session: Session): Promise<void> {
  const reply = await notFound(session);
  const info = detailIn(reply, 'ErrorInfo');
  const isRight =
    textAt(info, 'reason') === 'TASK_NOT_FOUND' && textAt(info, 'domain') === 'a2a-protocol.org';
  demand(isRight, 'an ErrorInfo with the reason TASK_NOT_FOUND and the domain a2a-protocol.org', reply);
}

export const errorChecks: BindingCheck[] = [
  {
    id: 'errors.json-rpc-codes',
    section: '§3.3.2, §9.5',
    level: 'MUST',
    title: "Bad JSON, a bad envelope and an unknown method have JSON-RPC's own codes",
    on: ['JSONRPC'],
    async run({ client }) {
      for (const [occasion, body, code] of BAD_REQUESTS) {
        const reply = await callHttp(postTo(client.endpoint, body), unwrapJsonRpc);
        demand(reply.error?.code === code, `${code} for ${occasion}`, reply);
      }
    },
  },
  {
    id: 'errors.json-rpc-form',
    section: '§3.3.2, §9.5',
    level: 'MUST',
    title: "An error has the request's id, a message, and its details in a typed array",
    on: ['JSONRPC'],
    async run(session) {
      const reply = await notFound(session);
      demand(at(reply.body, 'id') === REQUEST_ID, "the request's id", reply);
      demand(
        textAt(reply.body, 'error.message') && at(reply.body, 'result') === undefined,
        'a message and no result',
        reply,
      );
      const details = reply.error?.details ?? [];
      const isTyped = Array.isArray(details) && details.every((detail) => textAt(detail, '@type'));
      demand(isTyped, 'error.data to be an array of objects with @type', reply);
    },
  },
  {
    id: 'errors.rest-form',
    section: '§3.3.2, §11.6',
    level: 'MUST',
    title: 'An error is a google.rpc.Status',
    on: ['HTTP+JSON'],
    async run(session) {
      const reply = await notFound(session);
      const error = at(reply.body, 'error');
      demand(at(error, 'code') === reply.status, 'error.code to be the HTTP status', reply);
      demand(
        at(error, 'status') === 'NOT_FOUND' && textAt(error, 'message'),
        'status NOT_FOUND and a message',
        reply,
      );
      const details = listAt(error, 'details');
      const isTyped = details.length > 0 && details.every((detail) => textAt(detail, '@type'));
      demand(isTyped, 'error.details to be an array of objects with @type', reply);
    },
  },
  {
    id: 'errors.info',
    section: '§10.6, §11.6',
    level: 'MUST',
    title: 'An A2A error carries its ErrorInfo',
    on: ['HTTP+JSON', 'GRPC'],
    run: demandErrorInfo,
  },
  {
    id: 'errors.json-rpc-info',
    section: '§9.5',
    level: 'SHOULD',
    title: 'An A2A error carries its ErrorInfo',
    on: ['JSONRPC'],
    run: demandErrorInfo,
  },
  {
    id: 'errors.names-field',
    section: '§3.3.2',
    level: 'SHOULD',
    title: 'A validation error names its field',
    async run(session) {
      const reply = await session.call('ListTasks', { pageSize: 101 });
      const field = textAt(detailIn(reply, 'BadRequest'), 'fieldViolations.0.field');
      demand(/page_?size/i.test(field), 'a BadRequest that names pageSize', reply);
    },
  },
];
