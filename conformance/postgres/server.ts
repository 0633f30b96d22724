import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { lastingPort } from '../lasting-port.js';

const DEBIAN = '/usr/lib/postgresql';

function programs(): string {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
  const found = [...(process.env.PATH ?? '').split(delimiter), ...debian].find((folder) =>
    existsSync(join(folder, 'initdb')),
  );
  if (!found) throw new Error("PostgreSQL's initdb is not on PATH. Install PostgreSQL 14 or later.");
  return found;
}

/** PostgreSQL refuses to run as root. */
function owner(): { uid?: number; gid?: number } {
  const idOf = (kind: string): number => Number(execFileSync('id', [kind, 'nobody'], { encoding: 'utf8' }));
  return process.getuid?.() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : {};
}

/** A real PostgreSQL on loopback, in a temporary folder. */
export class ThrowAwayPostgres {
  private child: ChildProcess | undefined;
  private databases = 0;

  private constructor(
    private readonly folder: string,
    readonly port: number,
  ) {}

  static async create(): Promise<ThrowAwayPostgres> {
    const folder = mkdtempSync(join(tmpdir(), 'a2a-postgres-'));
    const { uid = -1, gid = -1 } = owner();
    chownSync(folder, uid, gid);
    const args = [
      '--pgdata',
      folder,
      '--username',
      'postgres',
      '--auth',
      'trust',
      '--encoding',
      'UTF8',
      '--no-locale',
      '--no-sync',
    ];
    execFileSync(join(programs(), 'initdb'), args, { ...owner(), cwd: folder, stdio: 'pipe' });
    const server = new ThrowAwayPostgres(folder, await lastingPort());
    await server.start();
    return server;
  }

  urlOf(database: string): string {
    return `postgres://postgres@127.0.0.1:${this.port}/${database}`;
  }

  /** Returns the URL of a new, empty database. */
  async newDatabase(): Promise<string> {
    const name = `db${++this.databases}`;
    await this.query(this.urlOf('postgres'), `CREATE DATABASE ${name}`);
    return this.urlOf(name);
  }

  async query<Row>(url: string, sql: string): Promise<Row[]> {
    const client = new pg.Client(url).on('error', () => undefined);
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows as Row[];
  }

  /** Does nothing if it runs. */
  async start(): Promise<void> {
    const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=300'];
    const args = [
      '-D',
      this.folder,
      '-p',
      String(this.port),
      ...settings.flatMap((setting) => ['-c', setting]),
    ];
    const child = (this.child ??= spawn(join(programs(), 'postgres'), args, {
      ...owner(),
      cwd: this.folder,
      stdio: 'ignore',
    }));
    while (!(await this.query(this.urlOf('postgres'), 'SELECT 1').catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`PostgreSQL ended with status ${child.exitCode}.`);
      await sleep(50);
    }
  }

  /** Ends every process of it at once, as a crash does. The next start replays its log. */
  async crash(): Promise<boolean> {
    const { child } = this;
    this.child = undefined;
    if (!child?.kill('SIGQUIT')) return false;
    await once(child, 'exit');
    return true;
  }

  async remove(): Promise<void> {
    await this.crash();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
