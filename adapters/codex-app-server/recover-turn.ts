import { type BackendEvent, errors } from '../../core/index.js';
import type { Connection } from './connection.js';
import { codexErrors, isRefusal } from './errors.js';
import { endLeftovers } from './leftovers.js';
import type { CodexTurn } from './protocol.js';
import type { RouterTurn, SavedTask } from './saved.js';
import { Transcript } from './transcript.js';
import type { WarmServer } from './warm-server.js';

const UNKNOWN_THREAD = /thread not loaded|not materialized|no rollout found/;

async function findTurn(
  connection: Connection,
  { threadId, clientId }: SavedTask,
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

/** Makes sure that nothing of a turn without a follower is still running. */
export async function endTurn(warm: WarmServer, saved: SavedTask): Promise<void> {
  const server = warm.current;
  if (server?.process.tag === saved.process && !server.process.ending)
    await server.threads.find(saved.threadId)?.halt();
  else await endLeftovers((tag) => tag === saved.process);
}

/** Reads from Codex's own record how a turn ended. */
export async function* recoverTurn(warm: WarmServer, turn: RouterTurn): AsyncGenerator<BackendEvent> {
  const saved = turn.saved.task;
  if (!saved) throw codexErrors.neverSent();

  let found: CodexTurn | undefined;
  try {
    await endTurn(warm, saved);
    found = await warm.use(({ connection }) => findTurn(connection, saved));
  } catch (error) {
    throw codexErrors.noEvidence(error);
  }
  // Codex does not sync its record to disk, so a turn that is missing from it may still have run.
  if (!found) throw errors.outcomeUnknown(codexErrors.noRecord());

  await turn.save({ context: { threadId: saved.threadId, hasHistory: true } });
  const transcript = new Transcript(turn.taskId, saved.historyLost);
  transcript.replay(found.items);
  yield* transcript.ending(found);
}
