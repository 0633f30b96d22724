import { peerErrors } from '../errors.js';
import { names, type SavedTask } from './identity.js';
import type { PeerClient } from '../client/peer-client.js';

const MAX_PAGES = 100;

/** The peer's clock may differ from ours. */
const CLOCK_SLACK_MS = 10 * 60_000;

/** The id of the one task of the peer that names the message. A scan that does not reach its end proves nothing. */
export async function searchTask(
  peer: PeerClient,
  { messageId, contextId, sentAt }: SavedTask,
  beforeCall: () => Promise<void>,
  signal?: AbortSignal,
): Promise<string> {
  const since = new Date(Date.parse(sentAt) - CLOCK_SLACK_MS).toISOString();
  const filter = contextId === undefined ? { statusTimestampAfter: since } : { contextId };
  const found = new Set<string>();
  const tokens = new Set<string>();
  for (let pageToken = ''; !tokens.has(pageToken) && tokens.size < MAX_PAGES;) {
    tokens.add(pageToken);
    await beforeCall();
    const page = await peer.listTasks({ ...filter, pageSize: 100, historyLength: 100, pageToken }, signal);
    for (const task of page.tasks) if (names(task, messageId)) found.add(task.id);

    pageToken = page.nextPageToken;
    const [id] = found;
    if (pageToken === '' && found.size > 1) throw peerErrors.mismatch();
    if (pageToken === '' && id) return id;
  }
  throw peerErrors.notIdentified();
}
