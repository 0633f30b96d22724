import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { ConfigError, hasCode, type Host } from '../../core/index.js';
import type { Watchers } from '../../core/store/index.js';
import { type Query, queryOn, settingsFor } from './database.js';
import { CHANNEL } from './writes.js';

const BEAT_MS = 500;
const TOO_MANY_CONNECTIONS = '53300';
/** The server drops a connection that has been silent this long, and with it the lock on the node's name. */
const SILENCE_MS = 10_000;

export const NOTE_PRESENCE =
  'INSERT INTO nodes VALUES ($1, now()) ON CONFLICT (name) DO UPDATE SET seen = now()';

const NAME_LOCK = 'a2a-router\nnode\n';

/** Within a transaction. A running node holds the lock on its name. */
export async function isAnyNodeRunning(query: Query): Promise<boolean> {
  const sql = 'SELECT name FROM nodes WHERE NOT pg_try_advisory_xact_lock(hashtextextended($1 || name, 0))';
  return (await query(sql, NAME_LOCK)).length > 0;
}

/** A node's own connection. It holds the node's name, says that the node is there, and hears of commits. */
export class Presence {
  private line: { client: pg.Client; query: Query; since: number } | undefined;
  private readonly leaving = new AbortController();
  private beating: Promise<void> | undefined;

  constructor(
    private readonly url: string,
    private readonly node: string,
    private readonly watchers: Watchers,
    private readonly log: Host['log'],
  ) {}

  async join(): Promise<void> {
    await this.connect();
    this.beating = this.beat();
  }

  /** No node is judged before this one has been connected for as long: after an outage, all have been silent. */
  async silentFor(seconds: number): Promise<string[]> {
    const { line } = this;
    if (!line || performance.now() - line.since < seconds * 1000) return [];
    const sql = 'SELECT name FROM nodes WHERE seen < now() - make_interval(secs => $1) AND name <> $2';
    return (await line.query<{ name: string }>(sql, seconds, this.node)).map(({ name }) => name);
  }

  /** A node that the others may take for away should begin nothing. */
  async connected(): Promise<void> {
    while (!this.line && !this.leaving.signal.aborted) await sleep(BEAT_MS);
  }

  async leave(): Promise<void> {
    this.leaving.abort();
    await this.beating;
    await this.line?.client.end();
  }

  private async connect(): Promise<void> {
    const client = new pg.Client({ ...settingsFor(this.url), query_timeout: SILENCE_MS });
    const query = queryOn(client);
    client.on('error', () => undefined).on('notification', ({ payload = '' }) => this.watchers.wake(payload));
    try {
      await client.connect();
      await query(`SET idle_session_timeout = ${SILENCE_MS}; LISTEN ${CHANNEL}`);
      const [name] = await query<{ isFree: boolean }>(
        'SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS "isFree"',
        NAME_LOCK + this.node,
      );
      const message = `Another router runs as "${this.node}", or did within the last ${SILENCE_MS / 1000} seconds. Give each its own name.`;
      if (!name?.isFree) throw new ConfigError([{ path: 'node', message }]);
      await query(NOTE_PRESENCE, this.node);
    } catch (error) {
      await client.end();
      throw error;
    }
    this.line = { client, query, since: performance.now() };
    // What was committed while this node did not listen has not been told.
    this.watchers.wakeAll();
  }

  private async beat(): Promise<void> {
    const { signal } = this.leaving;
    while (await sleep(BEAT_MS, true, { signal }).catch(() => false)) {
      const { line } = this;
      try {
        await (line ? line.query(NOTE_PRESENCE, this.node) : this.connect());
        if (!line) this.log.info('the database is back');
      } catch (err) {
        if (line || err instanceof ConfigError) this.log.error({ err }, 'this node has lost the database');
        this.line = undefined;
        await line?.client.end();
        // The server is up and refuses only this connection, so readers have to look for themselves.
        if (err instanceof ConfigError || hasCode(err, TOO_MANY_CONNECTIONS)) this.watchers.wakeAll();
      }
    }
  }
}
