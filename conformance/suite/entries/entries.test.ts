import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { Server } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { a2aInbound, mcpOutbound } from '../../../adapters/index.js';
import { httpEntry } from '../../../adapters/kits/http/index.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { telemetry } from '../../../plugins/index.js';
import { assertConforms, conform } from '../../index.js';
import { failuresOf, idsOf, obligingBackend } from '../suite.fixture.js';

const ALL = ['entry.host', 'entry.origin', 'entry.starts', 'entry.stops', 'entry.token'];
const configOf = (plugins, backend = obligingBackend()) => ({ agents: { agent: { backend } }, plugins });
const check = (plugins, options) => conform(configOf(plugins), { only: ['entry'], ...options });

/** Stands for a router that runs. */
async function takenPort() {
  const server = createServer((_, response) => response.end());
  const calls = [];
  server.on('connection', (socket) => calls.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { port: server.address().port, calls };
}

const GUARDS = {
  origin: ({ origin }) => origin !== undefined && 403,
  host: ({ host }) => !host.startsWith('127.0.0.1:') && 403,
  token: async ({ authorization }, router) =>
    !(await router.hooks.authenticate.promise({ token: authorization?.slice(7), headers: {} })) && 401,
};

/** Makes a task of each `POST /hook` that its guards let through. */
function plainEntry({ port = 0, guards = [], ...members } = {}) {
  let server;
  return {
    name: 'plain',
    async start(router) {
      server = createServer(async ({ method, url, headers }, response) => {
        if (`${method} ${url}` !== 'POST /hook') return response.writeHead(404).end();
        for (const guard of guards) {
          const status = await GUARDS[guard](headers, router);
          if (status) return response.writeHead(status).end();
        }
        const message = { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts: [{ text: 'hi' }] };
        await router.send({ message }, { agent: 'agent' });
        response.end('taken');
      });
      await once(server.listen(port, '127.0.0.1'), 'listening');
    },
    stop: () => void server.close(),
    facts: () => ({ Hook: `http://127.0.0.1:${port}/hook` }),
    ...members,
  };
}

test('guarded entries pass, beside a router that has their ports, and without its state', async () => {
  const [{ port, calls }, grpc, other] = [await takenPort(), await takenPort(), await takenPort()];
  const stateDir = join(tempFolder(), 'state');
  const listen = Server.prototype.listen;
  const routes = (app) => void app.post('/hooks/:id', () => 'taken');
  const plugins = [
    a2aInbound({ agents: ['agent'], port, grpcPort: grpc.port }),
    httpEntry({ name: 'on-the-same-port', port, routes }),
    httpEntry({ name: 'by-name', host: 'localhost', port: other.port, routes }),
    mcpOutbound({ agents: ['agent'], port: 0 }),
    telemetry({ metrics: { port: 0 } }),
    plainEntry({ port, guards: ['origin', 'host', 'token'] }),
    { name: 'shared-store', storage: () => Promise.reject(new Error('The store was opened.')) },
  ];
  const report = await assertConforms({ ...configOf(plugins), stateDir }, { only: ['entry'] });
  expect(report.results.filter(({ outcome }) => outcome !== 'passed')).toEqual([]);
  expect([idsOf(report, 'passed'), report.counts.passed]).toEqual([ALL, 6 * ALL.length]);
  expect([calls, existsSync(stateDir), Server.prototype.listen]).toEqual([[], false, listen]);
});

test('an entry that takes any POST fails the whole suite, and sets no agent to work', async () => {
  const backend = obligingBackend();
  const config = configOf([plainEntry({ port: (await takenPort()).port })], backend);
  await expect(assertConforms(config, { only: ['entry', 'card.published'] })).rejects.toThrow(
    /plugins\[0\] \("plain"\), entry: 2 of 5 passed.*FAIL {2}entry.origin.*POST .*\/hook.*origin: https:\/\/foreign.example.*HTTP 200.*entry.host.*entry.token.*agent, card: 1 of 1/s,
  );
  expect(backend.turns).toEqual([]);
});

test.each(Object.keys(GUARDS))(
  'an entry that lacks only the %s guard fails only that check',
  async (lacking) => {
    const guards = Object.keys(GUARDS).filter((guard) => guard !== lacking);
    expect(idsOf(await check([plainEntry({ guards })]), 'failed')).toEqual([`entry.${lacking}`]);
  },
);

test('an entry whose route cannot be found does not pass', async () => {
  expect(failuresOf(await check([plainEntry({ facts: undefined })]))).toMatchObject(
    Array(3).fill({ expected: expect.stringContaining('`facts()`') }),
  );
});

const fail = () => Promise.reject(new Error('no luck'));
const hang = () => new Promise(() => {});
test.each([
  ['`setup` throws', { setup: fail }, 'entry.starts', 'its `setup` to succeed, but: no luck'],
  [
    '`start` throws',
    { start: fail, stop() {}, opensPort: true },
    'entry.starts',
    'its `start` to succeed, but: no luck',
  ],
  ['`start` hangs', { start: hang, stop() {} }, 'entry.starts', 'longer than 1 s'],
  ['`stop` throws', { stop: fail }, 'entry.stops', 'its `stop` to succeed, but: no luck'],
  ['`stop` hangs', { stop: hang }, 'entry.stops', 'longer than 1 s'],
  ['`stop` leaves its port open', { stop() {} }, 'entry.stops', 'still open'],
])('an entry whose %s fails, and the suite ends there', async (_, members, id, words) => {
  const only = ['entry.starts', 'entry.stops', 'card'];
  const report = await check([plainEntry(members)], { only, timeoutSeconds: 1 });
  expect(failuresOf(report)).toMatchObject([{ id, expected: expect.stringContaining(words) }]);
  expect([report.ok, report.results.length]).toEqual([false, 2]);
});

test('an entry that says that it listens, but not where the suite can call it, is skipped with the reason', async () => {
  const { results } = await check([{ name: 'elsewhere', opensPort: true }], { only: ['entry.token'] });
  expect(results).toMatchObject([
    { outcome: 'skipped', reason: expect.stringContaining('no plain HTTP port') },
  ]);
});
