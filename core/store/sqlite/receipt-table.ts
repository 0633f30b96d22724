import { scopedKey } from './keys.js';
import type { Statements } from './statements.js';
import type { Receipt } from '../contract.js';

export class ReceiptTable {
  private readonly pending = new Map<string, [caller: string, agent: string, receipt: Receipt]>();

  constructor(private readonly sql: Statements) {}

  get(caller: string, agent: string, messageId: string): Receipt | undefined {
    const known = this.pending.get(scopedKey(caller, agent, messageId));
    if (known) return known[2];
    const sql = 'SELECT hash, task_id FROM receipts WHERE caller = ? AND agent = ? AND message_id = ?';
    const [row] = this.sql.rows<[string, string]>(sql, caller, agent, messageId);
    return row && { messageId, hash: row[0], taskId: row[1] };
  }

  put(caller: string, agent: string, receipt: Receipt): void {
    this.pending.set(scopedKey(caller, agent, receipt.messageId), [caller, agent, receipt]);
  }

  checkpoint(): void {
    for (const [caller, agent, { messageId, hash, taskId }] of this.pending.values())
      this.sql.run('INSERT INTO receipts VALUES (?, ?, ?, ?, ?)', caller, agent, messageId, hash, taskId);
    this.pending.clear();
  }
}
