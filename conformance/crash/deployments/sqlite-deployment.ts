import { join } from 'node:path';
import Database from 'better-sqlite3';
import { messageOf } from '../../../core/index.js';
import type { Deploy } from './deployment.js';
import { RouterProgram } from './router-program.js';

export function integrityErrorsOf(file: string): string[] {
  let database: Database.Database | undefined;
  try {
    database = new Database(file, { readonly: true });
    const rows = database.prepare<[], string>('PRAGMA integrity_check').pluck().all();
    return rows.filter((row) => row !== 'ok');
  } catch (error) {
    return [messageOf(error)];
  } finally {
    database?.close();
  }
}

/** One router on its own SQLite file. */
export const sqliteDeployment: Deploy = ({ folder, config, env, tamper }) => {
  const stateDir = join(folder, 'state');
  const database = join(stateDir, 'tasks.sqlite3');
  const router = new RouterProgram(folder, { ...config, stateDir }, env);
  const kill = async (): Promise<boolean> => {
    if (router.pid === undefined) return false;
    await router.kill();
    tamper?.(database);
    return true;
  };
  return {
    start: () => router.start(),
    nodes: () => router.nodes(),
    victims: [{ name: 'router', affects: ['codex', 'peer'], kill }],
    restart: () => router.start(),
    checkIntegrity: () => Promise.resolve(integrityErrorsOf(database)),
    stop: () => router.kill('SIGTERM'),
  };
};
