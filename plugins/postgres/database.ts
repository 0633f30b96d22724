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
   * A commit whose reply is lost may have happened. With `certain`, that is found out once the server is back, so
   * that a rejection always means that nothing was written.
   */
  async transaction<T>(work: (query: Query) => Promise<T>, { certain = false } = {}): Promise<T> {
    const client = await this.pool.connect().catch(explain);
    const query = queryOn(client);
    let written: { result: T; id: string } | undefined;
    try {
      await query('BEGIN');
      const result = await work(query);
      const [own] = certain ? await query<{ id: string }>('SELECT pg_current_xact_id()::text AS id') : [];
      written = own && { result, id: own.id };
      await query('COMMIT');
      client.release();
      return result;
    } catch (error) {
      // A refusal leaves the connection sound. Any other is closed, which rolls back too.
      const isRefusal = error instanceof RouterError && error.cause === undefined;
      client.release(
        !isRefusal ||
          (await query('ROLLBACK').then(
            () => false,
            () => true,
          )),
      );
      if (written && (await this.hasCommitted(written.id))) return written.result;
      throw error;
    }
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  private async hasCommitted(id: string): Promise<boolean> {
    for (; !this.pool.ending; await sleep(RETRY_MS)) {
      const [found] = await this.query<{ status: string }>(
        'SELECT pg_xact_status($1::xid8) AS status',
        id,
      ).catch((error: unknown) =>
        // After a crash, the server may never have heard of the transaction.
        error instanceof RouterError && error.retryable ? [] : [{ status: 'aborted' }],
      );
      if (found && found.status !== 'in progress') return found.status === 'committed';
    }
    return false;
  }
}
