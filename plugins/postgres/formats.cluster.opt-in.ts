import { randomBytes } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { handOver } from '../../core/store/index.js';
import { isTerminal, OPERATOR } from '../../core/index.js';
import { TaskReader } from '../../core/store/task-reader.js';
import { Queries } from '../../core/router/queries.js';
import { tempFolder } from '../../core/router.fixture.js';
import { add, END, move } from '../../core/store/sample-tasks.js';
import { MIGRATIONS } from './migrations.js';
import { postgresForFile } from './postgres.fixture.js';
import { openStorage } from './storage.js';

const database = postgresForFile();
const fixture = (name) => new URL(`../../core/store/sqlite/format-1.fixture.${name}`, import.meta.url);

async function open(url) {
  const { store, queue } = await openStorage({
    url,
    node: 'a',
    drainSeconds: 0,
    log: pino({ level: 'silent' }),
  });
  onTestFinished(() => queue.close().then(() => store.close()));
  return store;
}

/** A schema of format 1 with the tasks of SQLite's fixture, whose records and entries are the same JSON. */
async function format1(moreSql) {
  const [url, stateDir] = [await database.server.newDatabase(), tempFolder()];
  copyFileSync(fixture('sqlite3'), join(stateDir, 'tasks.sqlite3'));
  const client = new pg.Client(url);
  await client.connect();
  await client.query(`CREATE SCHEMA a2a_router; SET search_path = a2a_router;
    CREATE TABLE formats (format integer PRIMARY KEY); INSERT INTO formats VALUES (1); ${MIGRATIONS[0]}; ${moreSql}`);
  await handOver(stateDir, async ({ items }) => {
    for (const { task, entries } of [...items()].filter(({ kind }) => kind === 'task')) {
      const { id, caller, agent, contextId, runsOn, status, seq } = task;
      const now = [
        status.state,
        !isTerminal(status.state),
        Date.parse(status.timestamp),
        JSON.stringify(task),
      ];
      await client.query(
        `WITH task AS (INSERT INTO tasks VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING num)
         INSERT INTO entries SELECT num, $10, $11 FROM task`,
        [id, caller, agent, contextId, runsOn, ...now, seq, JSON.stringify(entries)],
      );
    }
  });
  await client.end();
  return url;
}

test("format 1 opens whole and can be searched, its tasks go on, and MCP's records are pruned with theirs", async () => {
  const { ids, page } = JSON.parse(readFileSync(fixture('json'), 'utf8'));
  const store = await open(
    await format1(`INSERT INTO records VALUES
      ('plugin:mcp-outbound', '["receipt","${ids.done}"]', '"result-1"'),
      ('plugin:mcp-outbound', '["task","default","agent","peer-1"]', '"${ids.done}"'),
      ('plugin:mcp-outbound', '["task","default","agent","peer-2"]', '"${ids.asking}"')`),
  );
  const queries = new Queries(store, new TaskReader(store));
  expect(
    await queries.listTasks({ historyLength: 100, includeArtifacts: true }, { caller: OPERATOR }),
  ).toEqual({ ...page, tasks: page.tasks.map((task) => ({ ...task, caller: expect.any(String) })) });
  const counts = ['hello', 'behind', 'colour', 'long 149 😀', 'stored'].map((search) =>
    store.count({ search }),
  );
  expect(await Promise.all(counts)).toEqual([1, 1, 3, 1, 0]);

  const ended = await move(store, { id: ids.running }, [END], Date.now());
  expect(await store.task(ids.running)).toEqual(ended);
  await store.prune(Date.now() + 1, 10);
  expect((await store.records('plugin:mcp-outbound', '')).map(([, id]) => id)).toEqual([ids.asking]);
});

test('large metadata is not written again with each commit', async () => {
  const url = await database.server.newDatabase();
  const store = await open(url);
  const task = await add(store);
  await move(store, task, [{ type: 'begin', metadata: { large: randomBytes(25_000).toString('hex') } }]);
  for (let n = 0; n < 200; n++)
    await move(store, task, [{ type: 'progress', parts: [{ text: `step ${n}` }] }]);
  const sql =
    "SELECT pg_total_relation_size('a2a_router.tasks') + pg_total_relation_size('a2a_router.entries') AS bytes";
  expect(Number((await database.server.query(url, sql))[0].bytes)).toBeLessThan(1_000_000);
});
