import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { a2aInbound } from '../adapters/index.js';
import {
  type BackendEvent,
  defineBackend,
  definePlugin,
  type Message,
  type Part,
  RouterError,
  type RunningRouter,
  type Turn,
} from '../core/index.js';
import { createRouter } from '../index.js';
import { pushNotifications } from '../plugins/index.js';

const FILE = { filename: 'output.txt', mediaType: 'text/plain' };
const BYTES = { raw: Buffer.from('Generated file content').toString('base64'), ...FILE };

const artifact = (part: Part, fields = { append: false, lastChunk: true }): BackendEvent => ({
  artifact: { artifactId: 'output', parts: [part] },
  ...fields,
});
const text = (words: string): BackendEvent[] => [artifact({ text: words })];

const CHUNKS = [
  artifact({ text: 'chunk-1 ' }, { append: false, lastChunk: false }),
  artifact({ text: 'chunk-2' }, { append: true, lastChunk: true }),
];

/** What the agent puts out for a message with each prefix. */
const OUTPUTS: Record<string, BackendEvent[]> = {
  'tck-complete-task': [{ status: { state: 'TASK_STATE_COMPLETED', message: 'Hello from TCK' } }],
  'tck-artifact-text': text('Generated text content'),
  'tck-artifact-data': [artifact({ data: { key: 'value', count: 42 } })],
  'tck-artifact-file-url': [artifact({ url: 'https://example.com/output.txt', ...FILE })],
  'tck-artifact-file': [artifact(BYTES)],
  'tck-stream-001': text('Stream hello from TCK'),
  'tck-stream-003': text('Stream task lifecycle'),
  'tck-stream-ordering-001': text('Ordered output'),
  'tck-stream-artifact-text': text('Streamed text content'),
  'tck-stream-artifact-file': [artifact(BYTES)],
  'tck-stream-artifact-chunked': CHUNKS,
  'tck-stream-chunked': CHUNKS,
  'tck-stream-basic': text('Streamed text content'),
  'tck-long-running': text('Done at last'),
  'tck-task-failure': [{ status: { state: 'TASK_STATE_FAILED', message: 'Failed as asked.' } }],
};

/** The TCK names a behaviour at the start of a message's id, and ACTS at the start of its text. */
const startsWith = ({ messageId, parts }: Message, prefix: string): boolean =>
  [messageId, parts[0]?.text].some((name) => name?.startsWith(prefix));

async function* act(turn: Turn): AsyncGenerator<BackendEvent> {
  let message: Message = turn.message;
  const is = (prefix: string): boolean => startsWith(message, prefix);
  while (is('tck-input-required')) message = await turn.ask('More input is needed.');
  if (is('tck-multi-turn')) while (!is('done')) message = await turn.ask('Say "done" to end.');
  if (is('tck-auth-required')) await turn.ask('Sign in first.', { state: 'TASK_STATE_AUTH_REQUIRED' });
  if (is('tck-cancel') && !turn.signal.aborted) await once(turn.signal, 'abort');
  if (is('tck-reject-task')) throw new RouterError('REJECTED', 'rejected');
  if (is('test-resubscribe-message-id') || is('tck-long-running'))
    await sleep(4000, undefined, { signal: turn.signal });
  yield* Object.entries(OUTPUTS).find(([prefix]) => is(prefix))?.[1] ?? [];
}

const backend = defineBackend({
  name: 'tck',
  describe: () => ({
    description: "The scripted agent that A2A's test suites, the TCK and ACTS, expect.",
    // The TCK fails an agent that refuses a media type.
    inputModes: ['text/plain', '*/*'],
  }),
  run: act,
});

const expectations = definePlugin({
  name: 'tck',
  setup(router) {
    router.hooks.task.reply.tap('tck', ({ message }) =>
      startsWith(message, 'tck-message-response') ? 'Direct message response' : undefined,
    );
  },
});

/** Serves the agent of the TCK and of ACTS on loopback: HTTP on `port`, and gRPC on the next one. */
export function serveTckAgent(port: number, stateDir: string): Promise<RunningRouter> {
  return createRouter({
    stateDir,
    logLevel: 'warn',
    // The TCK uses one message id for many messages.
    agents: { tck: { backend, deduplicate: false, concurrency: 64 } },
    plugins: [
      a2aInbound({ agents: ['tck'], port, grpcPort: port && port + 1 }),
      pushNotifications({ allowHosts: ['localhost', '127.0.0.1'], giveUpSeconds: 10 }),
      expectations,
    ],
  });
}
