import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { linesOf } from '../../core/control/index.js';
import { echoBackend, message, startRouter } from '../../core/router.fixture.js';
import { a2aInbound } from './index.js';

/** One HTTP exchange with exactly these headers; `fetch` would not send a Host of our choice. */
export function exchange(url, { method = 'POST', headers = {}, body, agent = false } = {}) {
  return new Promise((resolve, reject) => {
    const all = method === 'POST' ? { 'content-type': 'application/json', ...headers } : headers;
    request(url, { method, headers: all, agent }, resolve).on('error', reject).end(body);
  });
}

export async function http(url, options) {
  const response = await exchange(url, options);
  return { status: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) };
}

/** For a test with many calls: each new connection has the router read the system's table of sockets. */
export function keptAlive() {
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  return agent;
}

export const envelope = (method, params) => JSON.stringify({ jsonrpc: '2.0', id: 7, method, params });

/** A plain JSON-RPC client. */
export function rpcClient(url, headers, agent) {
  const call = async (method, params) =>
    (await http(url, { body: envelope(method, params), headers, agent })).body;
  const result = async (method, params) => {
    const response = await call(method, params);
    if (response.error) throw new Error(response.error.message);
    return response.result;
  };
  async function* frames(method, params) {
    for await (const line of linesOf(await exchange(url, { body: envelope(method, params), headers }))) {
      if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length));
    }
  }
  async function* events(method, params) {
    for await (const frame of frames(method, params)) yield frame.result;
  }
  const configuration = { returnImmediately: true };
  return {
    call,
    frames,
    send: async (prompt, fields) => (await result('SendMessage', { message: message(prompt, fields) })).task,
    submit: async (prompt, fields) =>
      (await result('SendMessage', { message: message(prompt, fields), configuration })).task,
    stream: (prompt, fields) => events('SendStreamingMessage', { message: message(prompt, fields) }),
    subscribe: (id) => events('SubscribeToTask', { id }),
    get: (id) => result('GetTask', { id }),
    list: (params) => result('ListTasks', params),
    cancel: (id) => result('CancelTask', { id }),
  };
}

/** Serves an agent, by default an echo, on a free port. */
export async function serve(options = {}, agent = {}, agents = undefined) {
  const entry = a2aInbound({ port: 0, agents: ['agent'], ...options });
  const backend = echoBackend({ describe: () => ({ inputModes: ['text/*', 'application/*'] }) });
  const started = await startRouter({ backend, ...agent }, { plugins: [entry], agents });
  return { ...started, backend, url: entry.url, client: rpcClient(entry.url) };
}
