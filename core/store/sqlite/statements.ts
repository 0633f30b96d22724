import type Database from 'better-sqlite3';

/** Runs SQL, which is prepared once for each text. */
export class Statements {
  private readonly prepared = new Map<string, Database.Statement>();

  constructor(private readonly database: Database.Database) {}

  run(sql: string, ...values: unknown[]): Database.RunResult {
    return this.of(sql).run(...values);
  }

  rows<Row extends unknown[]>(sql: string, ...values: unknown[]): Row[] {
    return this.of(sql).all(...values) as Row[];
  }

  iterate<Row extends unknown[]>(sql: string, ...values: unknown[]): Iterable<Row> {
    return this.of(sql).iterate(...values) as Iterable<Row>;
  }

  /** The one value of an aggregate. */
  number(sql: string, ...values: unknown[]): number {
    return this.rows<[number | null]>(sql, ...values)[0]?.[0] ?? 0;
  }

  /** The first column of each row, which holds JSON. */
  parsed<T>(sql: string, ...values: unknown[]): T[] {
    return this.rows<[string]>(sql, ...values).map(([json]) => JSON.parse(json) as T);
  }

  private of(sql: string): Database.Statement {
    let statement = this.prepared.get(sql);
    if (!statement) {
      statement = this.database.prepare(sql);
      this.prepared.set(sql, statement.reader ? statement.raw() : statement);
    }
    return statement;
  }
}
