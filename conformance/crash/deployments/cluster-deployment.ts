import { join } from 'node:path';
import { messageOf } from '../../../core/index.js';
import { ThrowAwayPostgres } from '../../postgres/server.js';
import type { Deploy, Victim } from './deployment.js';
import { RouterProgram } from './router-program.js';

const NAMES = ['a', 'b', 'c'];
const AFFECTED: Victim['affects'] = ['codex', 'peer'];

/** Fails unless each index has every row. amcheck reads only B-trees, so the search index is asked for each word. */
const CHECK_INDEXES = `DO $$ BEGIN
  PERFORM bt_index_check(index => relation.oid, heapallindexed => true)
    FROM pg_class AS relation JOIN pg_am AS method ON method.oid = relam
    WHERE amname = 'btree' AND relnamespace = 'a2a_router'::regnamespace;
  SET LOCAL enable_seqscan = off;
  ASSERT NOT EXISTS (
    SELECT FROM a2a_router.search AS stored, unnest(tsvector_to_array(words)) AS word
    WHERE stored.task NOT IN (SELECT task FROM a2a_router.search WHERE words @@ quote_literal(word)::tsquery)
  ), 'The search index lacks a word of a task.';
END $$`;

/** Three routers on one PostgreSQL. */
export const clusterDeployment: Deploy = ({ folder, config, env }) => {
  let server: ThrowAwayPostgres | undefined;
  let url = '';
  let routers: RouterProgram[] = [];
  let kills = 0;

  async function restart(): Promise<void> {
    await server?.start();
    await Promise.all(routers.map((router) => router.start()));
  }

  async function killNode(): Promise<boolean> {
    const router = routers[kills++ % routers.length];
    const wasUp = router?.pid !== undefined;
    await router?.kill();
    return wasUp;
  }

  return {
    async start() {
      server = await ThrowAwayPostgres.create();
      url = await server.newDatabase();
      await server.query(url, 'CREATE EXTENSION amcheck');
      routers = NAMES.map((node) => {
        const plugins = [
          ...config.plugins,
          { use: 'postgres', urlEnv: 'DATABASE_URL', node, awaySeconds: 60 },
        ];
        return new RouterProgram(join(folder, node), { ...config, plugins }, { ...env, DATABASE_URL: url });
      });
      await restart();
    },
    nodes: () => routers.flatMap((router) => router.nodes()),
    victims: [
      { name: 'node', affects: AFFECTED, kill: killNode },
      // No task may fail of an outage.
      { name: 'postgres', affects: [], kill: async () => (await server?.crash()) ?? false },
    ],
    restart,
    checkIntegrity: async () =>
      (await server?.query(url, CHECK_INDEXES).then(
        () => [],
        (error: unknown) => [messageOf(error)],
      )) ?? [],
    async stop() {
      await Promise.all(routers.map((router) => router.kill('SIGTERM')));
      await server?.remove();
    },
  };
};
