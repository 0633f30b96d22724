import type Database from 'better-sqlite3';
import type { TaskWords } from '../search/indexer.js';
import { searchWords } from '../search/words.js';
import type { Statements } from './statements.js';
import type { Matches, TaskTable } from './task-table.js';

const FIRST_FORMAT = 3;

function matchesOf(nums: number[]): Matches {
  const first = nums[0] ?? 0;
  const flags = Buffer.alloc((nums.at(-1) ?? 0) - first + 1);
  for (const num of nums) flags[num - first] = 1;
  return { first, flags };
}

/** The full-text index. Where the database is only read, the words that it lacks are kept in memory. */
export class SearchTable {
  private readonly exists: boolean;
  private readonly inMemory = new Map<number, string>();
  private unread: string[] | undefined;

  constructor(
    private readonly database: Database.Database,
    private readonly sql: Statements,
    private readonly tasks: () => TaskTable,
  ) {
    this.exists = sql.number('PRAGMA user_version') >= FIRST_FORMAT;
  }

  unindexed(limit: number): string[] {
    const from = this.exists ? 'unindexed CROSS JOIN tasks USING (num)' : 'tasks';
    const filed = (most: number): string[] =>
      this.sql.rows<[string]>(`SELECT id FROM ${from} LIMIT ?`, most).flat();
    if (!this.database.readonly) return filed(limit);
    this.unread ??= [...new Set([...filed(-1), ...this.tasks().unindexedInJournal()])];
    return this.unread.slice(0, limit);
  }

  put(slice: TaskWords[]): void {
    for (const { id, seq, words } of slice) {
      const num = this.tasks().numOf(id);
      if (num === undefined) continue;
      if (this.database.readonly) this.inMemory.set(num, ` ${words} `);
      else {
        this.sql.run('INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)', BigInt(num), words);
        this.sql.run('DELETE FROM unindexed WHERE num = ? AND seq <= ?', num, seq);
      }
    }
    this.unread?.splice(0, slice.length);
  }

  find(search: string): Matches {
    const words = searchWords(search);
    if (words.length === 0) return matchesOf([]);
    const query = words.map((word) => `"${word}"`).join(' ');
    const [filed = []] = this.exists
      ? this.sql.parsed<number[]>('SELECT json_group_array(rowid) FROM search(?)', query)
      : [];
    const nums = filed.filter((num) => !this.inMemory.has(num));
    for (const [num, all] of this.inMemory)
      if (words.every((word) => all.includes(` ${word} `))) nums.push(num);
    return matchesOf(nums.sort((a, b) => a - b));
  }
}
