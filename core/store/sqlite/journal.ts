import type { ContextRecord, LogEntry } from '../../log/records.js';
import type { NewTask } from '../../log/state-machine.js';
import type { Statements } from './statements.js';
import type { Receipt } from '../contract.js';

/** More would save little, and would make the pause for a checkpoint longer. */
const FULL_CHARACTERS = 2 * 1024 * 1024;

/** One change, as it is stored. */
export type Note =
  | { kind: 'task'; task: NewTask; createdAt: string }
  | { kind: 'entries'; id: string; entries: LogEntry[] }
  | { kind: 'context'; context: ContextRecord }
  | { kind: 'receipt'; caller: string; agent: string; receipt: Receipt };

/**
 * The changes that are on disk but not yet in their tables, where a checkpoint moves them. A commit appends one row here, which touches a few
 * pages where the tables and their indexes would take thirty.
 */
export class Journal {
  private uncommitted: string[] = [];
  private characters = 0;

  constructor(private readonly sql: Statements) {}

  get isEmpty(): boolean {
    return this.characters === 0;
  }

  get isFull(): boolean {
    return this.characters >= FULL_CHARACTERS;
  }

  /** What earlier commits have left. To be called once, before anything is added. */
  load(): Note[] {
    return this.sql.rows<[string]>('SELECT notes FROM journal ORDER BY num').flatMap(([json]) => {
      this.characters += json.length;
      return JSON.parse(json) as Note[];
    });
  }

  /** Takes the JSON of a note. */
  add(json: string): void {
    this.uncommitted.push(json);
    this.characters += json.length;
  }

  /** Writes the notes of this transaction as one row. */
  flush(): void {
    if (this.uncommitted.length === 0) return;
    this.sql.run('INSERT INTO journal VALUES (NULL, ?)', `[${this.uncommitted.join()}]`);
    this.uncommitted = [];
  }

  clear(): void {
    this.sql.run('DELETE FROM journal');
    this.uncommitted = [];
    this.characters = 0;
  }
}
