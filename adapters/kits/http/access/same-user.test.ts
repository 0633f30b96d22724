import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { commandIn, freePortPair } from '../../../../cli/cli.fixture.js';
import { answerOf, message, tempFolder } from '../../../../core/router.fixture.js';
import { BINDINGS, sdkClient } from '../../../a2a-inbound/clients.fixture.js';
import { envelope, http, serve } from '../../../a2a-inbound/inbound.fixture.js';
import { everyListener, field, MCP_HEADERS, protobufSend } from '../listeners.fixture.js';
import { isSameUser } from './same-user.js';

const run = promisify(execFile);
const OTHER_UID = process.getuid() + 4321;

function pretendToBe(uid) {
  const spy = vi.spyOn(process, 'geteuid').mockReturnValue(uid);
  onTestFinished(() => spy.mockRestore());
}

/** The id of a client of another user. Only root can start one; for anyone else, the running router changes its id. */
function asOtherUser() {
  if (process.getuid() === 0) return { uid: OTHER_UID };
  pretendToBe(OTHER_UID);
  return {};
}

const CLIENT = `
const [calls, socket, uid] = JSON.parse(process.argv[1]);
if (uid) process.setuid(uid);
const overHttp = ({ url, body, headers }) => new Promise((resolve) => {
  const options = { method: body ? 'POST' : 'GET', headers: { 'content-type': 'application/json', ...headers } };
  if (socket) options.createConnection = () => net.connect(new URL(url).port, socket);
  http.request(url, options, (response) => resolve(response.resume().statusCode)).end(body);
});
const overGrpc = ({ url, protobuf }) => new Promise((resolve) => {
  const session = http2.connect(url, socket ? { createConnection: () => net.connect(new URL(url).port, socket) } : {});
  const read = (headers) => headers['grpc-status'] && resolve('gRPC ' + headers['grpc-status']);
  session.request({ ':method': 'POST', ':authority': new URL(url).host, ':path': '/lf.a2a.v1.A2AService/SendMessage', 'content-type': 'application/grpc' })
    .on('response', read).on('trailers', read).resume().end(Buffer.from([0, 0, 0, 0, protobuf.length, ...protobuf]));
});
Promise.all(calls.map((call) => (call.protobuf ? overGrpc : overHttp)(call)))
  .then((statuses) => process.stdout.write(JSON.stringify(statuses), () => process.exit()));`;

/** Has another process call every listener once, through a socket to `address` if one is given. */
async function statusesAt(urls, { uid } = {}, { address, headers } = {}) {
  const chat = { name: 'agent_chat', arguments: { message: 'by MCP' } };
  const calls = {
    jsonRpc: { url: urls.a2a, body: envelope('SendMessage', { message: message('by JSON-RPC') }), headers },
    rest: { url: `${urls.a2a}/message:send`, body: JSON.stringify({ message: message('by REST') }), headers },
    card: { url: `${urls.a2a}/.well-known/agent-card.json` },
    grpc: { url: urls.grpc, protobuf: [...protobufSend(field(1, 'by gRPC'))] },
    mcp: { url: urls.mcp, body: envelope('tools/call', chat), headers: { ...MCP_HEADERS, ...headers } },
    metrics: { url: urls.metrics, headers },
    console: {
      url: `${new URL(urls.console).origin}/api/session`,
      body: JSON.stringify({ ticket: urls.console.split('=')[1], publicKey: 'a key' }),
    },
  };
  const input = JSON.stringify([Object.values(calls), address, uid]);
  const { stdout } = await run(process.execPath, ['-e', CLIENT, input], {
    cwd: '/',
    env: {},
  });
  return Object.fromEntries(Object.keys(calls).map((name, at) => [name, JSON.parse(stdout)[at]]));
}

const everywhere = (status, grpc) => ({
  ...Object.fromEntries(
    ['jsonRpc', 'rest', 'card', 'mcp', 'metrics', 'console'].map((name) => [name, status]),
  ),
  grpc: `gRPC ${grpc}`,
});

describe.each([
  ['IPv4', '127.0.0.1', undefined],
  ['IPv6', '::1', undefined],
  ['a mapped address', '127.0.0.1', '::ffff:127.0.0.1'],
])('without a token, over %s', (_name, host, address) => {
  test('every listener serves the owner', async () => {
    const { urls, backend } = await everyListener({ host });
    expect(await statusesAt(urls, {}, { address })).toEqual(everywhere(200, 0));
    await expect.poll(() => backend.runs.length).toBe(4);
  });

  test('every listener refuses another user, even one who has the link to the console', async () => {
    const { urls, router } = await everyListener({ host });
    expect(await statusesAt(urls, asOtherUser(), { address })).toEqual(everywhere(403, 7));
    expect((await router.listTasks()).totalSize).toBe(0);
  });
});

test('a token lets another user in, and so does an option of the console', async () => {
  vi.stubEnv('CODEX_A2A_BEARER_TOKEN', 'the-token-of-this-test');
  const { urls } = await everyListener({ consoleOptions: { onlySameUser: false } });
  const headers = { authorization: 'Bearer the-token-of-this-test' };
  expect(await statusesAt(urls, asOtherUser(), { headers })).toEqual(everywhere(200, 16));
});

test('a connection is looked up once', async () => {
  const { url } = await serve();
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const status = async (options) =>
    (await once(get(`${url}/health`, options), 'response'))[0].resume().statusCode;
  expect(await status({ agent })).toBe(200);
  pretendToBe(OTHER_UID);
  expect([await status({ agent }), await status({ agent: false })]).toEqual([200, 403]);
});

describe('the other end of a socket', () => {
  /** Returns a function that makes a connection and gives both its ends. The accepted one is never read. */
  async function listener() {
    const server = createServer({ pauseOnConnect: true });
    const sockets = [];
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      for (const socket of sockets) socket.destroy();
      server.close();
    });
    return async (options) => {
      const client = connect({ port: server.address().port, host: '127.0.0.1', ...options });
      const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
      sockets.push(
        client,
        accepted.on('error', () => {}),
      );
      // Node keeps the address from here on.
      expect(accepted.remotePort).toBe(client.localPort);
      return { client, accepted };
    };
  }

  test("is nobody's once it is closed, though Linux then lists it as root's", async () => {
    const { client, accepted } = await (await listener())();
    await once(client.destroy(), 'close');
    pretendToBe(0);
    expect(await isSameUser(accepted)).toBe(false);
  });

  test('is still known when it has only finished sending', async () => {
    const { client, accepted } = await (await listener())();
    await once(client.end(), 'finish');
    expect(await isSameUser(accepted)).toBe(true);
  });

  test('is not taken for a later connection from the same port', async () => {
    const open = await listener();
    const first = await open({ localAddress: '127.0.0.77' });
    const { localAddress, localPort } = first.client;
    await once(first.client.resetAndDestroy(), 'close');
    const second = await open({ localAddress, localPort });
    expect([await isSameUser(first.accepted), await isSameUser(second.accepted)]).toEqual([false, true]);
  });

  test('is found among thousands', async () => {
    const open = await listener();
    const pairs = [];
    for (let n = 0; n < 2000; n++) pairs.push(await open());
    const verdicts = await Promise.all(pairs.map(({ accepted }) => isSameUser(accepted)));
    expect(new Set(verdicts)).toEqual(new Set([true]));
  });
});

describe('where the system cannot tell users apart', () => {
  const tokenIn = (stateDir) => readFileSync(join(stateDir, 'router.token'), 'utf8').trim();

  test('every listener needs the token that the router has made, and the console its link', async () => {
    pretendToBe(undefined);
    const { urls, stateDir, logLines } = await everyListener();
    const token = tokenIn(stateDir);
    expect(statSync(join(stateDir, 'router.token')).mode & 0o777).toBe(0o600);
    expect(await statusesAt(urls)).toEqual({ ...everywhere(401, 16), card: 200, console: 200 });
    const wrong = await statusesAt(urls, {}, { headers: { authorization: 'Bearer wrong' } });
    const right = await statusesAt(urls, {}, { headers: { authorization: `Bearer ${token}` } });
    expect([wrong.mcp, wrong.metrics, right.mcp, right.metrics]).toEqual([401, 401, 200, 200]);
    for (const binding of BINDINGS)
      expect(answerOf(await (await sdkClient(urls.a2a, binding, token)).send('hello'))).toBe('hello');
    const card = await http(`${urls.a2a}/.well-known/agent-card.json`, { method: 'GET' });
    expect(card.body.securitySchemes).toHaveProperty('bearerAuth');
    expect(logLines.join()).not.toContain(token);
  });

  test('that token lasts over restarts, unless others could read it', async () => {
    pretendToBe(undefined);
    const stateDir = tempFolder();
    const tokenAfterStart = async () => {
      await (await everyListener({ stateDir })).router.stop();
      return tokenIn(stateDir);
    };
    const first = await tokenAfterStart();
    expect(await tokenAfterStart()).toBe(first);
    chmodSync(join(stateDir, 'router.token'), 0o644);
    expect(await tokenAfterStart()).not.toBe(first);
  });

  test('that token does not open the router to other machines, and is not made where it is not needed', async () => {
    expect(existsSync(join((await serve()).stateDir, 'router.token'))).toBe(false);
    pretendToBe(undefined);
    await expect(serve({ host: '0.0.0.0' })).rejects.toThrow('can be reached from other machines');
  });

  test('start shows a curl that works, and doctor, smoke and send need nothing', async () => {
    const home = tempFolder();
    const config = join(home, 'config.mjs');
    writeFileSync(
      config,
      `export default {
        stateDir: "it's private",
        agents: { agent: { backend: { name: 'ok', async *run() { yield { artifact: { artifactId: 'a', parts: [{ text: 'ok' }] } }; } } } },
        plugins: [{ use: 'a2a-inbound', port: ${await freePortPair()}, agents: ['agent'] }],
      };`,
    );
    // As on Windows.
    const command = commandIn(home, {
      NODE_OPTIONS: '--import=data:text/javascript,process.geteuid=undefined',
    });
    const { stdout, url } = await command.start(['--config', config]);
    const curl = /curl .*/.exec(stdout)[0];
    expect((await run('sh', ['-c', `${curl} --noproxy '*' -sf ${url}/tasks`])).stdout).toContain(
      '"totalSize":0',
    );
    expect((await http(`${url}/tasks`, { method: 'GET' })).body.error.message).toContain('router.token');

    const doctor = await command.run(['doctor', '--config', config]);
    expect(doctor).toMatchObject({ status: 0, stdout: expect.stringContaining('router.token') });
    for (const args of [['smoke'], ['send', 'agent', 'hello']])
      expect(await command.run([...args, '--config', config])).toMatchObject({ status: 0, stdout: 'ok\n' });
  });
});
