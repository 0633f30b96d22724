import { NOTE_ON_LOST_HISTORY } from '../../../kits/agent/index.js';
import type { AppServer } from '../app-server.js';
import type { SavedContext } from '../saved.js';
import type { Thread } from './thread.js';
import type { Threads, ThreadSetup } from './threads.js';

/** The permission profile that each thread was opened with. */
const profileNames = new WeakMap<Thread, string | undefined>();

/** Codex reads a profile's rules only as it loads a thread, so one that is held under other rules is loaded again. */
async function resume(threads: Threads, threadId: string, setup: ThreadSetup): Promise<Thread | undefined> {
  const held = threads.find(threadId);
  if (held && profileNames.get(held) !== setup.profiles?.own) {
    await held.idle();
    threads.release(held);
  }
  return threads.resume(threadId, setup);
}

/** The context's thread, or a new one if it has none or Codex no longer has it. */
export async function openThread(
  { threads, connection }: AppServer,
  context: SavedContext | undefined,
  setup: ThreadSetup,
): Promise<{ thread: Thread; context: SavedContext; historyLost: boolean }> {
  const resumed = context && (await resume(threads, context.threadId, setup));
  const thread = resumed ?? (await threads.start(setup));
  profileNames.set(thread, setup.profiles?.own);
  if (context && resumed) return { thread, context, historyLost: false };

  const historyLost = context?.hasHistory ?? false;
  if (historyLost) {
    const note = {
      type: 'message',
      role: 'developer',
      content: [{ type: 'input_text', text: NOTE_ON_LOST_HISTORY }],
    };
    await connection.request('thread/inject_items', { threadId: thread.id, items: [note] });
  }
  return { thread, context: { threadId: thread.id, hasHistory: false }, historyLost };
}
