import { strict as assert } from 'node:assert';
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { defaultStorage } from '../../core/control/default-storage.js';
import { type ListQuery, OPERATOR, type Plugin } from '../../core/index.js';
import { advance, create, type Step } from '../../core/log/state-machine.js';
import { at, chunk } from '../../core/store/sample-tasks.js';
import { createRouter } from '../../index.js';
import { postgres } from '../../plugins/postgres/index.js';
import { ThrowAwayPostgres } from '../postgres/server.js';
import { type Figure, short, sideBySide, timed } from './figures.js';
import { untilIndexed } from './indexed.js';
import { newFolder } from './processes.js';
import echoBackend from './servers/echo-backend.js';

const TASKS = 100_000;
const BATCH = 2000;
const VOCABULARY = 50_000;

/** Words as often as in a language: the nth in proportion to 1/n. */
const prose = (length: number): string =>
  Array.from({ length }, () => `w${Math.floor(VOCABULARY ** Math.random()).toString(36)}`).join(' ');

/** An ended task of 100 words. One in three is bob's, and one in ten has failed. */
function sample(n: number): Step {
  const key = { id: randomUUID(), caller: n % 3 ? 'alice' : 'bob', agent: 'agent', runsOn: 'agent' };
  const parts = [{ text: `common ${n % 10_000 === 0 ? 'rare' : 'usual'} ${prose(18)}` }];
  const message = { messageId: key.id, role: 'ROLE_USER' as const, parts };
  const first = create({ ...key, contextId: key.id }, { message }, {}, at(n));
  const state = n % 10 ? 'TASK_STATE_COMPLETED' : 'TASK_STATE_FAILED';
  const { task, entries } = advance(
    first.task,
    [{ type: 'begin' }, chunk(`everywhere ${prose(79)}`), { type: 'end', state }],
    at(n),
  );
  return { task, entries: [...first.entries, ...entries] };
}

function* batches(): Generator<Step[]> {
  for (let first = 0; first < TASKS; first += BATCH)
    yield Array.from({ length: BATCH }, (_, n) => sample(first + n));
}

const SEARCHES: [what: string, query: ListQuery, total: number][] = [
  ['a rare word', { search: 'rare' }, 10],
  ['a rare word, by caller and state', { search: 'rare', caller: 'bob', status: 'TASK_STATE_FAILED' }, 4],
  ['two words of every task', { search: 'common everywhere' }, TASKS],
  ['a word of every task, by caller', { search: 'common', caller: 'alice' }, 66_666],
  ['a word of every task, by state', { search: 'common', status: 'TASK_STATE_FAILED' }, TASKS / 10],
];

const routerOn = (stateDir: string, plugins: Plugin[]) =>
  createRouter({ stateDir, logLevel: 'warn', agents: { agent: { backend: echoBackend() } }, plugins });

/** Has a router index the tasks, as after an upgrade, and then times a first page with its total. */
async function searchesOn(store: string, stateDir: string, plugins: Plugin[] = []): Promise<Figure[]> {
  const router = await routerOn(stateDir, plugins);
  const list = (query: ListQuery) => router.listTasks(query, { caller: OPERATOR });
  const indexing = await timed(() => untilIndexed(list));
  const figures: Figure[] = [];
  for (const [what, query, total] of SEARCHES) {
    const searchOnce = async (): Promise<void> => {
      const { tasks, totalSize } = await list(query);
      assert.deepEqual([tasks.length, totalSize], [Math.min(50, total), total]);
    };
    const { ms } = await sideBySide(11, { ms: () => timed(searchOnce) });
    const from = `${short(total)} of ${short(TASKS)} tasks, indexed in ${short(indexing / 1000)} s`;
    figures.push({ what: `Search on ${store} for ${what}, in ms`, from, value: ms, target: { atMost: 100 } });
  }
  await router.stop();
  return figures;
}

export async function search(): Promise<Figure[]> {
  const stateDir = newFolder();
  const { store } = defaultStorage(stateDir);
  for (const batch of batches()) await Promise.all(batch.map((step) => store.admit(step.task, () => step)));
  await store.close();
  return searchesOn('SQLite', stateDir);
}

/** Many to a statement, since admitting each would take minutes. */
async function insertInto(url: string): Promise<void> {
  const sql = `WITH given AS (
      SELECT value -> 'task' AS task, value ->> 'entries' AS entries, (value -> 'time')::bigint AS time FROM jsonb_array_elements($1)
    ), added AS (
      INSERT INTO tasks (id, caller, agent, context_id, runs_on, state, open, status_time, record)
      SELECT task ->> 'id', task ->> 'caller', 'agent', task ->> 'contextId', 'agent', task #>> '{status,state}', false, time, task::text
      FROM given RETURNING num, id
    ), noted AS (INSERT INTO unindexed SELECT num, 0 FROM added)
    INSERT INTO entries SELECT num, (task -> 'seq')::integer, entries FROM added JOIN given ON id = task ->> 'id'`;
  const client = new pg.Client({ connectionString: url, options: '-c search_path=a2a_router' });
  await client.connect();
  for (const batch of batches()) {
    const rows = batch.map((step) => ({ ...step, time: Date.parse(step.task.status.timestamp) }));
    await client.query(sql, [JSON.stringify(rows)]);
  }
  await client.end();
}

export async function clusterSearch(): Promise<Figure[]> {
  const database = await ThrowAwayPostgres.create();
  try {
    const url = (process.env.BENCH_DATABASE_URL = await database.newDatabase());
    const plugins = (): Plugin[] => [postgres({ urlEnv: 'BENCH_DATABASE_URL', node: 'node' })];
    // The first start makes the schema.
    await (await routerOn(newFolder(), plugins())).stop();
    await insertInto(url);
    return await searchesOn('PostgreSQL', newFolder(), plugins());
  } finally {
    await database.remove();
  }
}
