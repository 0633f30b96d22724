import { strict as assert } from 'node:assert';
import { join } from 'node:path';
import { request } from 'undici';
import { ControlClient } from '../../../core/index.js';
import { lastingPort } from '../../lasting-port.js';
import { grpcClient } from '../../suite/wire/grpc-client.js';
import { at, listAt, parsed, textAt } from '../../suite/wire/json.js';
import { Client, sending } from '../client.js';
import { configIn, ECHO, MAIN, router, toExit } from '../processes.js';
import { browserKey } from './browser-key.js';

export const PAGE_SIZE = 50;
const VERSION = { 'a2a-version': '1.0' };

/** Each call checks its answer. */
export interface Caller {
  send?(prompt: string): Promise<unknown>;
  /** Reads the first page of tasks. */
  list(): Promise<unknown>;
}

/** A POST if there is a body. An answer that comes as events gives the last one. */
async function json(url: string, headers: Record<string, string>, body?: object): Promise<unknown> {
  const post = body && {
    method: 'POST',
    body: JSON.stringify(body),
    headers: { ...headers, 'content-type': 'application/json' },
  };
  const response = await request(url, { headers, ...post });
  const text = await response.body.text();
  assert.equal(response.statusCode, 200, text.slice(0, 500));
  const isStream = String(response.headers['content-type']).startsWith('text/event-stream');
  return parsed(isStream ? text.slice(text.lastIndexOf('\ndata: ') + '\ndata: '.length) : text);
}

const checkPage = (page: unknown, key: string): void => assert.equal(listAt(page, key).length, PAGE_SIZE);

function a2aCaller(
  send: (params: ReturnType<typeof sending>) => Promise<unknown>,
  list: () => Promise<unknown>,
): Caller {
  return {
    async send(prompt) {
      assert.ok(
        textAt(await send(sending(prompt)), 'task.artifacts.0.parts.0.text') === prompt,
        'The answer is wrong.',
      );
    },
    list: async () => checkPage(await list(), 'tasks'),
  };
}

async function consoleCaller(folder: string): Promise<Caller> {
  const { origin, hash } = new URL(
    textAt(await new ControlClient(join(folder, '.state')).command('console'), 'url'),
  );
  const { publicKey, answer } = browserKey();
  await json(`${origin}/api/session`, {}, { ticket: hash.replace('#ticket=', ''), publicKey });
  const challenge = textAt(await json(`${origin}/api/session/challenge`, {}), 'challenge');
  const session = await json(`${origin}/api/session/token`, {}, answer(challenge));
  const headers = { authorization: `Bearer ${textAt(session, 'token')}` };
  return {
    async list() {
      checkPage(await json(`${origin}/api/tasks`, headers), 'rows');
      assert.equal(textAt(await json(`${origin}/api/agents`, headers), '0.name'), 'agent');
    },
  };
}

/** A router on the state in `folder` with every interface open, and a caller for each. */
export async function routerWithCallers(folder: string) {
  const [grpcPort, mcpPort] = [await lastingPort(), await lastingPort()];
  const mcp = { use: 'mcp-outbound', agents: ['agent'], port: mcpPort };
  const loopGuard = { use: 'loop-guard', turnsPerHour: 10_000 };
  const server = await router(folder, { backend: ECHO }, [mcp, loopGuard], undefined, { grpcPort });
  const rpc = new Client(server);
  const grpc = grpcClient(
    { url: `127.0.0.1:${grpcPort}`, tenant: '', token: undefined, headers: VERSION, timeoutMs: 60_000 },
    false,
  );
  const config = ['--config', configIn(folder)];

  async function tool(name: string, input: object): Promise<unknown> {
    const call = {
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: `agent_${name}`, arguments: input },
    };
    const reply = await json(
      `http://127.0.0.1:${mcpPort}/mcp`,
      { accept: 'application/json, text/event-stream' },
      call,
    );
    assert.ok(at(reply, 'result') && !at(reply, 'result.isError'), JSON.stringify(reply).slice(0, 500));
    return at(reply, 'result.structuredContent');
  }

  const callers = {
    'JSON-RPC': a2aCaller(
      (params) => rpc.call('SendMessage', params),
      () => rpc.call('ListTasks', {}),
    ),
    REST: a2aCaller(
      (params) => json(`${server.url}/message:send`, VERSION, params),
      () => json(`${server.url}/tasks`, VERSION),
    ),
    gRPC: a2aCaller(
      async (params) => (await grpc.call('SendMessage', params)).result,
      async () => (await grpc.call('ListTasks', {})).result,
    ),
    MCP: {
      async send(message) {
        const result = textAt(
          await tool('chat', { message, conversation_key: crypto.randomUUID() }),
          'result',
        );
        assert.ok(result !== '' && message.startsWith(result), 'The answer is wrong.');
      },
      list: async () => checkPage(await tool('tasks_list', { limit: PAGE_SIZE }), 'tasks'),
    },
    CLI: {
      send: (prompt) => toExit(prompt, [MAIN, 'send', 'agent', '-', ...config], prompt),
      list: () => toExit('  agent  default  ', [MAIN, 'tasks', ...config]),
    },
    Console: await consoleCaller(folder),
  } satisfies Record<string, Caller>;

  async function stop(): Promise<void> {
    grpc.close?.();
    await Promise.all([rpc.close(), server.stop()]);
  }
  return { callers, rpc, tool, stop };
}
