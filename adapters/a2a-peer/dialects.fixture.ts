import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { cardFor, listening } from './peers.fixture.js';

export const DIALECTS = ['JSONRPC', 'HTTP+JSON'].flatMap((binding) =>
  ['1.0', '0.3'].flatMap((version) => [true, false].map((streaming) => ({ binding, version, streaming }))),
);

/** Tests write these in 0.3's JSON-RPC spelling, and the peer sends them in its own. */
export const said = (text, role = 'agent') => ({
  kind: 'message',
  messageId: `id of ${text.slice(0, 20)}`,
  role,
  parts: [{ kind: 'text', text }],
});
const artifactOf = (text) => ({ artifactId: 'a', parts: [{ kind: 'text', text }] });
export const task = (state, { message, answer, history } = {}) => ({
  kind: 'task',
  id: 't',
  contextId: 'c',
  status: { state, message },
  artifacts: answer === undefined ? undefined : [artifactOf(answer)],
  history,
});
const ids = { taskId: 't', contextId: 'c' };
export const update = (state, message) => ({ kind: 'status-update', ...ids, status: { state, message } });
export const chunk = (text, append) => ({
  kind: 'artifact-update',
  ...ids,
  artifact: artifactOf(text),
  append,
});

const WRAPPERS = {
  task: 'task',
  message: 'message',
  'status-update': 'statusUpdate',
  'artifact-update': 'artifactUpdate',
};
const REST_ERRORS = {
  [-32001]: [404, 'TASK_NOT_FOUND'],
  [-32002]: [400, 'TASK_NOT_CANCELABLE'],
  [-32004]: [400, 'UNSUPPORTED_OPERATION'],
  [-32602]: [400, 'INVALID_PARAMS'],
};

function spell(value, { binding, version }, wrapped) {
  if (binding === 'JSONRPC' && version === '0.3') return value;
  const respelt = JSON.parse(JSON.stringify(value), (key, inner) => {
    if (key === 'kind') return undefined;
    if (key === 'role') return `ROLE_${inner.toUpperCase()}`;
    if (key === 'state') return `TASK_STATE_${inner.toUpperCase().replace('-', '_')}`;
    return version === '0.3' && inner?.role ? { ...inner, parts: undefined, content: inner.parts } : inner;
  });
  return wrapped && value.kind ? { [WRAPPERS[value.kind]]: respelt } : respelt;
}

function operationOf(name) {
  const found = [/subscribe/i, /cancel/i, /message/i, /get|tasks\/t/i].findIndex((word) => word.test(name));
  return ['subscribe', 'cancel', 'send', 'get'][found] ?? 'list';
}

/** A peer of one binding and version, whose every reply is chosen by the test. */
export async function dialectPeer(dialect, answer, changeCard = (card) => card) {
  const { binding, version, streaming } = dialect;
  const calls = [];
  const server = createServer(async (request, response) => {
    const json = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url.includes('.well-known')) {
      const card = cardFor(`http://${request.headers.host}/a2a`, {
        binding,
        streaming,
        legacy: version === '0.3',
      });
      return json(200, changeCard(card));
    }
    const body = JSON.parse((await readText(request)) || '{}');
    const isRpc = binding === 'JSONRPC';
    const { message } = isRpc ? body.params : body;
    const operation = operationOf(body.method ?? request.url);
    const enveloped = (key, value) => (isRpc ? { jsonrpc: '2.0', id: body.id, [key]: value } : value);
    const write = (value, name = 'message') => {
      if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(`event: ${name}\ndata: ${JSON.stringify(value)}\n\n`);
    };
    const failure = (code, words, { reason, retryable, ...given } = {}) => {
      const [http, known] = REST_ERRORS[code] ?? [500];
      const details = [{ reason: reason ?? known, metadata: { retryable } }];
      if (isRpc)
        return [given.status ?? 200, enveloped('error', { code, message: words, data: reason && details })];
      const error = { code: given.code ?? http, message: words, details };
      return [given.status ?? http, version === '0.3' ? { code, message: words } : { error }];
    };
    const event = (value) => write(enveloped('result', spell(value, dialect, true)));
    const call = {
      operation,
      method: body.method,
      path: request.url,
      text: (message?.parts ?? message?.content)?.[0].text,
      response,
      event,
      stream(...events) {
        events.forEach(event);
        response.end();
      },
      result: (value) => json(200, enveloped('result', spell(value, dialect, operation === 'send'))),
      error: (...given) => json(...failure(...given)),
      errorEvent(...given) {
        write(failure(...given)[1], 'error');
        response.end();
      },
    };
    calls.push(call);
    answer(call);
  });
  const sent = () => calls.filter(({ operation }) => operation === 'send').map(({ text }) => text);
  return { url: await listening(server), calls, sent };
}
