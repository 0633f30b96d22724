import type { AppServer } from './app-server.js';
import type { SavedContext } from './saved.js';
import type { Thread } from './thread.js';
import type { ThreadSetup } from './threads.js';

export const NOTE_ON_LOST_HISTORY =
  'The earlier messages of this conversation were lost. If the user refers to them, say so and do not guess.';

/** The context's thread, or a new one if it has none or Codex no longer has it. */
export async function openThread(
  { threads, connection }: AppServer,
  context: SavedContext | undefined,
  setup: ThreadSetup,
): Promise<{ thread: Thread; context: SavedContext; historyLost: boolean }> {
  const resumed = context && (await threads.resume(context.threadId, setup));
  if (resumed) return { thread: resumed, context, historyLost: false };

  const thread = await threads.start(setup);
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
