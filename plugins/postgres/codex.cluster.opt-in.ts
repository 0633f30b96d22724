import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { listening } from '../../adapters/a2a-peer/peers.fixture.js';
import {
  COUNT,
  escalating,
  requestIn,
  runsIn,
} from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { serveOn } from '../../adapters/codex/app-server/codex.fixture.js';
import { commandIn, launch } from '../../cli/cli.fixture.js';
import { offlineCodex, processesOf } from '../../conformance/codex/codex.fixture.js';
import { conform } from '../../conformance/index.js';
import { failuresOf, idsOf, TOKENS } from '../../conformance/suite/suite.fixture.js';
import { answerOf, collect, statusTextOf, streamedAnswer, tempFolder } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from './postgres.fixture.js';

vi.setConfig({ testTimeout: 300_000 });
const database = postgresForFile();

function codexNode(url, node, rig, { env, ...more } = {}) {
  const backend = {
    use: 'codex-app-server',
    workspace: rig.workspace,
    sandbox: 'read-only',
    approvalPolicy: 'on-request',
  };
  return startNode(url, node, { agents: { agent: { backend } }, env: { ...rig.env, ...env }, ...more });
}

/** Each node has a Codex home and a workspace of its own, as on three machines. */
async function threeNodes(more) {
  const url = await database.server.newDatabase();
  const rigs = await Promise.all([1, 2, 3].map(() => offlineCodex({ script: escalating })));
  return {
    rigs,
    nodes: await Promise.all(['a', 'b', 'c'].map((name, at) => codexNode(url, name, rigs[at], more))),
  };
}

test('a task is sent on A, streamed on B, and approved and canceled on C, whose console shows it', async () => {
  const {
    rigs,
    nodes: [a, b, c],
  } = await threeNodes();
  const asking = await a.send(COUNT);
  const events = b.subscribe(asking.id);
  await events.next();
  await c.submit(`approve ${requestIn(asking).code}`, { taskId: asking.id });
  expect([
    streamedAnswer(await collect(events)),
    rigs.map(({ workspace }) => runsIn(workspace)).sort(),
  ]).toEqual(['over', [0, 0, 1]]);
  for (const node of [a, b, c])
    expect(answerOf(await node.send('more', { contextId: asking.contextId }))).toContain(COUNT);

  const sleepers = () =>
    rigs.flatMap(processesOf).filter(({ command }) => command.trim().endsWith('sleep 50'));
  for (const canceler of [a, b, c]) {
    const { id } = await a.submit('$ sleep 50', { contextId: asking.contextId });
    await expect.poll(sleepers).not.toEqual([]);
    expect([statusTextOf(await canceler.cancel(id)), sleepers()]).toEqual(['The task was canceled.', []]);
  }

  const { id } = await a.send(COUNT);
  expect((await c.run(['console', '--no-open'])).stdout).toContain('http://127.0.0.1');
  await c.run(['tasks', 'deny', id]);
  expect((await b.run(['tasks', 'watch', id])).stdout).toBe('over\n');
});

test('the conformance suite passes through a proxy that gives each request to the next node', async () => {
  for (const [name, token] of Object.entries(TOKENS)) vi.stubEnv(name, token);
  const callers = { alice: { tokenEnv: 'ALICE_TOKEN' }, bob: { tokenEnv: 'BOB_TOKEN' } };
  const plugins = [
    { use: 'bearer-auth', callers },
    { use: 'push-notifications', allowHosts: ['127.0.0.1'] },
  ];
  const { nodes } = await threeNodes({ env: TOKENS, plugins });
  let next = 0;
  const url = await listening(
    createServer((incoming, outgoing) => {
      const { method, headers } = incoming;
      const passed = request(
        nodes[next++ % 3].url + incoming.url,
        { method, headers, agent: false },
        (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      );
      incoming.pipe(passed.on('error', () => outgoing.destroy()));
      outgoing.on('close', () => passed.destroy());
    }),
  );
  const prompts = { complete: 'hello', long: 'hold', ask: '! true', answer: 'deny' };
  const report = await conform(url, { prompts, tokenEnv: 'ALICE_TOKEN', otherTokenEnv: 'BOB_TOKEN' });
  expect(failuresOf(report)).toEqual([]);
  expect(idsOf(report, 'passed')).toEqual(
    expect.arrayContaining([
      'race.duplicate-sends',
      'race.paging',
      'push.retries',
      'scope.tasks',
      'question.answer',
    ]),
  );
});

test('a SQLite state is copied and verified, and its conversations and open tasks go on in PostgreSQL alone', async () => {
  const rig = await offlineCodex({ script: escalating });
  const before = await serveOn(rig, { sandbox: 'read-only', approvalPolicy: 'on-request' });
  const done = await before.send('first \0 é', { contextId: 'c', messageId: 'm' });
  const asking = await before.send(COUNT);

  const url = await database.server.newDatabase();
  const node = await codexNode(url, 'a', rig);
  const copy = () => node.run(['copy-to-postgres', '--from', before.stateDir, '--json']);
  expect((await copy()).stderr).toContain('STATE_LOCKED');
  const listed = await before.list({ historyLength: 10, includeArtifacts: true });
  await before.router.stop();
  expect((await copy()).stderr).toContain('a router runs on it');
  await node.kill('SIGTERM');

  const bytes = readFileSync(join(before.stateDir, 'tasks.sqlite3'));
  await database.server.query(
    url,
    "CREATE RULE lose AS ON INSERT TO a2a_router.receipts WHERE new.message_id = 'm' DO INSTEAD NOTHING",
  );
  expect((await copy()).stderr).toContain('The copy of a receipt differs');
  await database.server.query(url, 'DROP RULE lose ON a2a_router.receipts');
  expect(JSON.parse((await copy()).stdout)).toMatchObject({ tasks: 2, contexts: 2, receipts: 2 });
  expect([(await copy()).status, readFileSync(join(before.stateDir, 'tasks.sqlite3')).equals(bytes)]).toEqual(
    [2, true],
  );
  await expect(serveOn(rig)).rejects.toThrow('was copied to another store');

  for (const args of [['tasks'], ['backup', 'b'], ['tasks', 'prune', '--older-than', '0s']])
    expect((await node.run(args)).stderr).toContain('STORE_ELSEWHERE');
  await node.start();
  expect(await node.list({ historyLength: 10, includeArtifacts: true })).toMatchObject(listed);
  expect((await node.send('first \0 é', { messageId: 'm' })).id).toBe(done.id);
  expect(answerOf(await node.send('second', { contextId: 'c' }))).toMatch(/^first .* \| second$/);
  expect(answerOf(await node.send('deny', { taskId: asking.id }))).toContain('That is refused');
});

test('a wrong URL and a missing database name their cause, at start and in doctor', async () => {
  const agents = { agent: { backend: { use: 'other-nodes', agent: 'agent' } } };
  await expect(startNode('db.example.com', 'a', { agents })).rejects.toThrow(
    'urlEnv: DATABASE_URL holds no URL',
  );
  const home = tempFolder();
  const url = database.server.urlOf('missing').replace('postgres@', 'postgres:swordfish@');
  const refusal = await startNode(url, 'a', { agents, home }).catch(String);
  expect([refusal.includes('database "missing" does not exist'), refusal.includes('swordfish')]).toEqual([
    true,
    false,
  ]);
  const doctor = (DATABASE_URL) => commandIn(home, { DATABASE_URL }).run(['doctor']);
  expect([(await doctor(url)).status, (await doctor(database.server.urlOf('postgres'))).stdout]).toEqual([
    1,
    expect.stringMatching(/^ok +PostgreSQL \d+/m),
  ]);
});

test('the crash run finds every promise kept while nodes, PostgreSQL, Codex and the peer are killed', async () => {
  const main = new URL('../../dist/conformance/crash/main.js', import.meta.url).pathname;
  const { stdout, stderr } = await launch(
    process.execPath,
    [main, '--cluster', '--kills', '12', '--seed', '1', '--json'],
    {},
  ).exited;
  expect(stdout, stderr).not.toBe('');
  const { violations, counts, folder } = JSON.parse(stdout);
  expect(
    violations.map(({ message }) => message),
    `See ${folder}`,
  ).toEqual([]);
  expect(counts.kills).toEqual({ node: 3, postgres: 3, codex: 3, peer: 3 });
});
