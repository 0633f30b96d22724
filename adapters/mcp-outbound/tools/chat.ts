import { createHash, randomUUID } from 'node:crypto';
import {
  errors,
  isAsking,
  isSettled,
  type Message,
  type Part,
  publicError,
  RouterError,
  textOf,
  Type,
} from '../../../core/index.js';
import { toolErrors } from '../errors.js';
import { Job, jobOf } from '../job.js';
import { DEFAULTS, type Options } from '../options.js';
import { factsOf } from '../task-facts.js';
import { assertOrigin, type Call, defineTool, Origin, text, timeout } from './tool.js';
import { offerOf, PICK, pickOf } from './workspace.js';

const MAX_FILES = 20;
const STEERED =
  'Your message has joined the job. The agent gets it as it works, or else as a further turn; do not send it again.';

const hex = (): string => randomUUID().replaceAll('-', '');

/** A key stands for a message id, so the router's own deduplication serves. */
function messageIdFor(key: string | undefined): string {
  return key === undefined ? `message-${hex()}` : `key-${createHash('sha256').update(key).digest('hex')}`;
}

function promptOf(message: string, limit: number): string {
  const prompt = message.trim();
  if (prompt === '') throw toolErrors.badArgument({ path: 'message', message: 'is empty.' });
  if (prompt.length > limit) throw toolErrors.messageTooLarge(limit);
  return prompt;
}

async function attachmentsOf(names: string[], { shared, request }: Call): Promise<Part[]> {
  if (names.length === 0) return [];
  const { fileParts } = await import('../files.js');
  return fileParts(names, request.folder, shared.host, shared.options.maxFileBytes ?? DEFAULTS.maxFileBytes);
}

/** A plugin's direct answer makes no job. */
const replyOf = ({ parts, contextId }: Message) => ({
  ok: true,
  state: 'completed',
  result: textOf(parts),
  context_id: contextId,
});

function secondsToWait(mode: 'auto' | 'sync', asked: number | undefined, options: Options): number {
  const {
    timeoutSeconds = DEFAULTS.timeoutSeconds,
    autoWaitSeconds = DEFAULTS.autoWaitSeconds,
    syncWaitSeconds = DEFAULTS.syncWaitSeconds,
  } = options;
  return Math.min(asked ?? timeoutSeconds, mode === 'sync' ? syncWaitSeconds : autoWaitSeconds);
}

/** A store that fails or closes may do so after it has written the job, so only a call with a key is safe to repeat. */
function withoutRetry(error: unknown, agent: string): unknown {
  if (!(error instanceof RouterError) || !['STORE_UNAVAILABLE', 'ROUTER_STOPPING'].includes(error.code))
    return error;
  const advice = `Look for it with ${agent}_tasks_list before you send it again.`;
  return new RouterError(error.code, `The router cannot tell whether it has kept the job. ${advice}`, {
    cause: error.cause,
  });
}

export const chatTool = defineTool({
  suffix: 'chat',
  describe: (agent, purpose, repositories) =>
    `Gives ${agent} a job, or with task_id answers its question or steers it while it works. Waits a short while; if the job has not ended by then, ` +
    `it goes on, so use ${agent}_task_wait and do not send it again.${offerOf(repositories)}${purpose ? ` About ${agent}: ${purpose}` : ''}`,
  hints: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  input: {
    message: Type.String({
      description: 'All that the agent needs to know: it does not see your conversation.',
    }),
    files: Type.Optional(
      Type.Array(Type.String({ minLength: 1, maxLength: 4096 }), {
        maxItems: MAX_FILES,
        description: 'Paths of files in your working folder, whose contents go with the message.',
      }),
    ),
    ...PICK,
    conversation_key: text(
      'Your name for the conversation. Use it again to go on; leave it out to start a new one.',
    ),
    context_id: text('Goes on in the context with this id, or starts one under it.'),
    profile: Type.Optional(Type.Enum(['default'])),
    mode: Type.Optional(
      Type.Enum(['auto', 'sync', 'async'], {
        default: 'auto',
        description: 'async returns at once; sync waits longest.',
      }),
    ),
    timeout: timeout(undefined, 300),
    idempotency_key: text('A repeat with this key returns the same job and sends nothing.'),
    origin: Origin,
    task_id: text(
      'The open job that this message is for: it answers its question, or else adds to or corrects its work.',
    ),
  },
  output: {
    ...Job.properties,
    timed_out: Type.Boolean(),
    deduplicated: Type.Boolean(),
    steered: Type.Boolean({ description: 'The message has joined a job that was not asking.' }),
  },

  async run(input, call) {
    const { router, options } = call.shared;
    const { conversation_key: label, origin, mode = 'auto' } = input;
    const prompt = promptOf(input.message, options.maxMessageChars ?? DEFAULTS.maxMessageChars);
    const named =
      input.task_id === undefined ? undefined : await call.task(input.task_id, { includeArtifacts: false });
    if (named) assertOrigin(named, origin);

    const message = {
      messageId: messageIdFor(input.idempotency_key),
      role: 'ROLE_USER' as const,
      parts: [{ text: prompt }, ...(await attachmentsOf(input.files ?? [], call))],
      contextId: input.context_id,
      taskId: named?.id,
      metadata: {
        // With this an answer and a new job never count as the same request.
        ...(named ? { origin: factsOf(named).origin, isAnswer: true } : { origin: origin ?? {} }),
        ...(await pickOf(input, call)),
      },
    };
    const { source, baggage, trace } = call.request;
    const rules = {
      label,
      newContextId: `codex-${hex()}`,
      exclusive: true,
      private: true,
      trace,
      metadata: { mcp: source },
    };
    const params = { message, metadata: baggage, configuration: { historyLength: 0 } };
    const admitted = await router.submit(params, { ...call.scope, ...rules }).catch((error: unknown) => {
      throw input.idempotency_key === undefined ? withoutRetry(error, call.scope.agent) : error;
    });
    if ('message' in admitted) return replyOf(admitted.message);

    if (admitted.repeated) {
      const { conversationKey: firstLabel } = await call.viewOf(admitted.task);
      if ((label ?? firstLabel) !== firstLabel) throw errors.idempotencyConflict();
      return { ...(await call.show(admitted.task)), deduplicated: true };
    }
    const steered = named && !isAsking(named.status.state) ? true : undefined;
    try {
      const task =
        mode === 'async'
          ? admitted.task
          : await call.wait(secondsToWait(mode, input.timeout, options), admitted.task.id);
      const job = await call.show(task);
      const isOpen = !isSettled(task.status.state);
      const note = steered && isOpen ? [STEERED, job.note].join(' ').trim() : job.note;
      return { ...job, note, steered, timed_out: mode !== 'async' && isOpen };
    } catch (error) {
      // The job runs, whatever became of the wait. An error would pass for a refusal, and the job be sent again.
      if (error === call.request.signal.reason) throw error;
      const shown = publicError(error, router.log);
      // The words of a refusal would say that nothing was started.
      const cause = shown.cause === undefined ? '' : " The router's log has the cause.";
      const conversationKey = label ?? admitted.task.contextId;
      return {
        ...jobOf(admitted.task, { conversationKey, backend: call.backend }),
        timed_out: true,
        note: `The job was accepted, but the wait for it failed (${shown.code}).${cause} Use ${call.scope.agent}_task_wait, and do not send it again.`,
      };
    }
  },
});
