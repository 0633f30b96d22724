import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { commandIn } from '../../cli/cli.fixture.js';
import { ThrowAwayPostgres } from '../../conformance/postgres/server.js';
import { tempFolder } from '../../core/router.fixture.js';

/** One server for the tests of a file. */
export function postgresForFile() {
  const holder = {};
  beforeAll(async () => void (holder.server = await ThrowAwayPostgres.create()));
  afterAll(() => holder.server?.remove());
  return holder;
}

/** A router process of its own, with its own home and state. `start` brings it up again. */
export async function startNode(url, node, { agents, env, options, plugins = [], home = tempFolder() }) {
  mkdirSync(home, { recursive: true });
  const entry = { use: 'a2a-inbound', port: 0, agents: Object.keys(agents) };
  const all = [
    entry,
    { use: 'postgres', urlEnv: 'DATABASE_URL', node, drainSeconds: 0, ...options },
    ...plugins,
  ];
  writeFileSync(join(home, 'a2a-router.config.json'), JSON.stringify({ agents, plugins: all }));
  const command = commandIn(home, { ...env, DATABASE_URL: url });
  const self = { name: node, home, run: command.run };
  self.start = async () => {
    const running = await command.start();
    onTestFinished(() => void running.child.kill('SIGKILL'));
    const kill = (signal) => running.child.kill(signal) && running.exited;
    return Object.assign(self, running.client, { url: running.url, child: running.child, kill });
  };
  return self.start();
}

/** Passes connections on to `ports` in turn. `sees` gets what a client sends, and may cut its connection. */
export async function tcpProxy(ports, sees = () => {}) {
  const sockets = new Set();
  let next = 0;
  const server = createServer((client) => {
    const upstream = connect(ports[next++ % ports.length], '127.0.0.1');
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    client.pipe(upstream).pipe(client);
    client.on('data', (bytes) => sees(bytes, client)).on('close', () => upstream.end());
    upstream.on('close', () => client.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cutAll = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => void (server.close(), cutAll()));
  return { port: server.address().port, cutAll };
}
