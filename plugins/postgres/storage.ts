import { type Storage, Watchers } from '../../core/store/index.js';
import { Cluster } from './cluster.js';
import { Database } from './database.js';
import { lock, migrate } from './migrations.js';
import { Presence } from './presence.js';
import { type NodeSettings, PostgresQueue } from './queue.js';
import { postgresStore } from './store.js';

/** Brings the schema up to date, and joins the nodes that share it. */
export async function openStorage(
  settings: NodeSettings,
): Promise<Storage & { sharing: Cluster; presence: Presence }> {
  const { url, node, log } = settings;
  const watchers = new Watchers();
  const database = new Database(url);
  const presence = new Presence(url, node, watchers, log);
  const store = postgresStore(database, watchers, node, () =>
    presence.leave().finally(() => database.close()),
  );
  const queue = new PostgresQueue(settings, store, () => presence.connected());
  try {
    await database.transaction(migrate);
    await presence.join();
    await database.transaction(async (query) => {
      // graphile-worker makes its schema too, and two that do so at once collide.
      await lock(query, 'a2a-router', 'migration');
      await queue.open();
    });
  } catch (error) {
    await Promise.all([queue.close(), store.close()]);
    throw error;
  }
  return { store, queue, sharing: new Cluster(node, store, queue), presence };
}

/** For `doctor`: the server's version. */
export async function versionAt(url: string): Promise<string> {
  const database = new Database(url);
  const [row] = await database
    .query<{ server_version: string }>('SHOW server_version')
    .finally(() => database.close());
  return row?.server_version ?? '';
}
