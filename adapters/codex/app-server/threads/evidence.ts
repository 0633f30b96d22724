import type { Connection } from '../../client/connection.js';
import type { CodexTurn } from '../../client/protocol.js';
import { isRefusal } from '../../errors.js';
import type { SavedTurn } from '../saved.js';

const UNKNOWN_THREAD = /thread not loaded|not materialized|no rollout found/;

/** A task's turn in Codex's own record of its thread. */
export async function findTurn(
  connection: Connection,
  { threadId, clientId }: SavedTurn,
): Promise<CodexTurn | undefined> {
  const isOurs = ({ items }: CodexTurn): boolean =>
    items.some((item) => item.type === 'userMessage' && item.clientId === clientId);
  let cursor: string | null = null;
  try {
    do {
      const params: object = { threadId, cursor, limit: 5, itemsView: 'full' };
      const page = await connection.request('thread/turns/list', params);
      const found = page.data.find(isOurs);
      if (found) return found;
      cursor = page.nextCursor;
    } while (cursor);
  } catch (error) {
    if (!isRefusal(error, UNKNOWN_THREAD)) throw error;
  }
  return undefined;
}
