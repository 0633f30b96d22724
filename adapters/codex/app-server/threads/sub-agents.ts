import type { Connection } from '../../client/connection.js';
import type { CodexTurn, Item } from '../../client/protocol.js';

/** Of one sub-agent within one turn of its parent. */
const MAX_TURNS = 20;

/** The sub-agents that an item starts, or addresses again. */
export function childrenIn(item: Item): { threadId: string; isNew: boolean }[] {
  if (item.type === 'subAgentActivity' && ['started', 'interacted'].includes(item.kind))
    return [{ threadId: item.agentThreadId, isNew: item.kind === 'started' }];
  if (
    item.type === 'collabAgentToolCall' &&
    /^(spawnAgent|resumeAgent|sendInput|followupTask)$/.test(item.tool)
  )
    return item.receiverThreadIds.map((threadId) => ({ threadId, isNew: item.tool === 'spawnAgent' }));
  return [];
}

export async function newestTurnOf(connection: Connection, threadId: string): Promise<CodexTurn | undefined> {
  const { data } = await connection.request('thread/turns/list', { threadId, limit: 1, itemsView: 'full' });
  return data[0];
}

/** Whether Codex's record shows that a sub-agent was stopped in its work for this turn, and not by the model's wish. */
export async function wasSubAgentCutOff(
  connection: Connection,
  { items, startedAt }: CodexTurn,
): Promise<boolean> {
  const threadIds = new Set<string>();
  for (const item of items) {
    for (const { threadId } of childrenIn(item)) threadIds.add(threadId);
    if (item.type === 'subAgentActivity' && item.kind === 'interrupted') threadIds.delete(item.agentThreadId);
  }
  for (const threadId of threadIds) {
    const newest = await newestTurnOf(connection, threadId);
    if (newest?.status === 'interrupted' && (newest.startedAt ?? Infinity) >= (startedAt ?? 0)) return true;
  }
  return false;
}

/** What the sub-agents of a turn, and theirs, have done since it began. */
export async function itemsOfSubAgents(
  connection: Connection,
  { items, startedAt }: CodexTurn,
): Promise<Item[]> {
  const idsIn = (some: Item[]): string[] => some.flatMap(childrenIn).map(({ threadId }) => threadId);
  const threadIds = new Set(idsIn(items));
  const found: Item[] = [];
  for (const threadId of threadIds) {
    const params = { threadId, limit: MAX_TURNS, itemsView: 'full' };
    const { data } = await connection.request('thread/turns/list', params);
    const own = data
      .filter((turn) => (turn.startedAt ?? 0) >= (startedAt ?? 0))
      .reverse()
      .flatMap((turn) => turn.items);
    found.push(...own);
    for (const id of idsIn(own)) threadIds.add(id);
  }
  return found;
}
