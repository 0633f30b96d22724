import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { errors, RouterError } from '../../core/index.js';

const RETRY_MS = 500;
/** The SQLSTATEs of a server that is away, full, read-only or in a passing conflict. */
const PASSING = /^(08|28|3D|40|53|55|57|58|25006|25P03)/;

export type Query = <Row>(sql: string, ...values: unknown[]) => Promise<Row[]>;

/** PostgreSQL's text cannot hold a NUL. This spelling keeps order and prefixes, and leaves JSON as it is. */
const escaped = (text: string): string => text.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01');
export const unescaped = (text: string): string =>
  text.replaceAll('\x01\x01', '\0').replaceAll('\x01\x02', '\x01');

function explain(error: unknown): never {
  throw error instanceof pg.DatabaseError && !PASSING.test(error.code ?? '')
    ? errors.internal(error)
    : errors.storeUnavailable(error);
}

export function queryOn(client: pg.Pool | pg.Client): Query {
  return async <Row>(sql: string, ...values: unknown[]) => {
    const given = values.map((value) => (typeof value === 'string' ? escaped(value) : value));
    return (await client.query(sql, given).catch(explain)).rows as Row[];
  };
}

export function settingsFor(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'a2a-router',
    keepAlive: true,
    connectionTimeoutMillis: 5000,
    query_timeout: 30_000,
    // A node that freezes must not keep its locks.
    idle_in_transaction_session_timeout: 10_000,
    options:
      '-c search_path=a2a_router -c synchronous_commit=on -c default_transaction_isolation=read\\ committed',
  };
}

/** A connection that breaks fails the query that uses it, so its error event has nothing to add. */
export function poolFor(url: string, settings: pg.PoolConfig = {}): pg.Pool {
  const ignore = (): void => undefined;
  return new pg.Pool({ ...settingsFor(url), ...settings })
    .on('error', ignore)
    .on('connect', (client) => client.on('error', ignore));
}

/** The store's connections. Any failure to reach the server is `STORE_UNAVAILABLE`. */
export class Database {
  readonly query: Query;
  private readonly pool: pg.Pool;

  constructor(url: string, settings?: pg.PoolConfig) {
    this.pool = poolFor(url, settings);
    this.query = queryOn(this.pool);
  }

  /**
   * A commit whose reply is lost may have happened. `isWritten` looks for its result once the server is back, so that
   * a rejection means that nothing was written. A transaction's id would not tell: after a crash it is given out again.
   */
  async transaction<T>(
    work: (query: Query) => Promise<T>,
    isWritten?: (query: Query, result: T) => Promise<boolean>,
  ): Promise<T> {
    const client = await this.pool.connect().catch(explain);
    const query = queryOn(client);
    let result: T;
    try {
      await query('BEGIN');
      result = await work(query);
    } catch (error) {
      // A refusal leaves the connection sound. Any other is closed, which rolls back too.
      const isRefusal = error instanceof RouterError && error.cause === undefined;
      const isSound = isRefusal && (await query('ROLLBACK').catch(() => false));
      client.release(!isSound);
      throw error;
    }
    try {
      await query('COMMIT');
      client.release();
    } catch (error) {
      client.release(true);
      if (!isWritten || !(await this.onceBack((again) => isWritten(again, result)))) throw error;
    }
    return result;
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  private async onceBack(ask: (query: Query) => Promise<boolean>): Promise<boolean> {
    while (!this.pool.ending) {
      const answer = await this.transaction(ask).catch(() => undefined);
      if (answer !== undefined) return answer;
      await sleep(RETRY_MS);
    }
    return false;
  }
}
