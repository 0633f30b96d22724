import { mediaTypeOf, WORKSPACE_URI } from '../../../../adapters/kits/agent/index.js';
import {
  DEFAULT_CALLER,
  errors,
  hasCode,
  messageOf,
  type Part,
  type Router,
  RouterError,
  type ServiceRegistry,
  type Static,
  TASK_STATES,
  Type,
} from '../../../../core/index.js';
import { ALREADY_SENT, MAX_FILE_BYTES, type Offer, type Replied, type Sent } from '../../api/index.js';
import { blocksOf } from '../blocks.js';
import { contextNamed, contextNameOf } from './contexts.js';

const Choice = Type.Optional(Type.String());

const CONTENT = {
  agent: Type.String(),
  messageId: Type.String(),
  text: Type.String({ minLength: 1 }),
  files: Type.Optional(Type.Array(Type.Object({ name: Type.String(), base64: Type.String() }))),
  model: Choice,
};

/** From the Send form, whose `contextId` is a name as it was typed. */
export const NewMessage = Type.Object({ ...CONTENT, contextId: Choice, repository: Choice, base: Choice });

/** From a conversation. `taskId` is the task that the page said it would steer. */
export const FollowUp = Type.Object({
  ...CONTENT,
  caller: Type.String(),
  contextId: Type.String(),
  taskId: Choice,
});

type Outgoing = Static<typeof NewMessage> & { caller: string; taskId?: string };

const refusals = {
  asks: () =>
    new RouterError(
      'CONTEXT_BUSY',
      'The agent has asked something in this conversation, and this message was not taken for the answer. Nothing was sent. Answer the request or cancel its task, and then send again.',
    ),
  alreadySent: () =>
    new RouterError(
      ALREADY_SENT,
      'This draft reached the router before, though perhaps not as it now reads. Nothing was run again.',
    ),
  tooLarge: () =>
    new RouterError(
      'FILES_TOO_LARGE',
      `The files of a message may have ${MAX_FILE_BYTES / 2 ** 20} MiB in all. Nothing was sent.`,
    ),
  noFiles: (agent: string) =>
    new RouterError('CONTENT_TYPE_NOT_SUPPORTED', `"${agent}" takes no files. Nothing was sent.`),
  noModels: () =>
    new RouterError('EXECUTION_PREFERENCES_UNSUPPORTED', 'This router lets no message choose its model.'),
};

/** The code of these is also that of a late "yes" to an approval, which must not become a task. */
const PAST_STEERING = [errors.taskEnding(), ...TASK_STATES.map(errors.taskNotAsking)].map(messageOf);

/** A form sends a field that was left empty. */
const filled = (text: string | undefined): string | undefined => (text === '' ? undefined : text);

function filePartsOf({ files = [] }: Outgoing): Part[] {
  const read = files.map(({ name, base64 }) => ({ name, bytes: Buffer.from(base64, 'base64') }));
  if (read.reduce((sum, { bytes }) => sum + bytes.length, 0) > MAX_FILE_BYTES) throw refusals.tooLarge();
  return read.map(({ name, bytes }) => ({
    raw: bytes.toString('base64'),
    filename: name,
    mediaType: mediaTypeOf(name, bytes),
  }));
}

/** The router's refusal, in the words of the form and not of the protocol. */
function explained(error: unknown, parts: Part[]): unknown {
  if (hasCode(error, 'TASK_ID_REQUIRED')) return refusals.asks();
  // A message that names no task misses one only if it is a repeat, whose task has been pruned.
  if (hasCode(error, 'IDEMPOTENCY_CONFLICT') || hasCode(error, 'TASK_NOT_FOUND'))
    return refusals.alreadySent();
  if (!(error instanceof RouterError)) return error;
  const named = error.message.replace(
    /message\.parts\[(\d+)\]/,
    (_, at) => parts[Number(at)]?.filename ?? 'The message',
  );
  return named === error.message ? error : new RouterError(error.code, named);
}

/** The owner's messages, which are never the answer to a request. In another caller's conversation they are marked. */
export class Sending {
  constructor(
    private readonly router: Router,
    private readonly services: ServiceRegistry,
  ) {}

  offer(agent: string): Offer {
    const { inputModes = ['*/*'] } = this.router.describe(agent);
    return {
      mediaTypes: inputModes.some((mode) => mode !== 'text/plain') ? [...new Set(inputModes)] : [],
      repositories: this.services.get('workspaces')?.repositoriesFor(agent, DEFAULT_CALLER),
      models: this.services.get('preferences')?.modelsFor(agent) ?? [],
    };
  }

  async send(message: Static<typeof NewMessage>): Promise<Sent> {
    const name = contextNameOf(message.contextId);
    const scope = { agent: message.agent, caller: DEFAULT_CALLER };
    const joined = name === undefined ? undefined : await contextNamed(this.router, name, scope);
    const sent = await this.deliver({
      ...message,
      ...scope,
      contextId: joined?.contextId ?? name,
      taskId: undefined,
    });
    return 'taskId' in sent ? { taskId: sent.taskId } : sent;
  }

  /** It takes no repository or base, and never starts a conversation. */
  async reply(followUp: Static<typeof FollowUp>): Promise<Replied> {
    const { caller, agent, contextId, taskId, messageId, text, files, model } = followUp;
    await this.router.contexts.get(contextId, { agent, caller });
    return this.deliver({ caller, agent, contextId, taskId, messageId, text, files, model });
  }

  /** Steers the task that the message names. If it is too late for that, the message is the context's next task. */
  private async deliver(message: Outgoing): Promise<Replied> {
    if (message.files?.length && this.offer(message.agent).mediaTypes.length === 0)
      throw refusals.noFiles(message.agent);
    const parts = [{ text: message.text }, ...filePartsOf(message)];
    try {
      return await this.submit(message, parts).catch((error: unknown) => {
        // A repeat conflicts if it was too late the first time, and so is of another task than it names.
        const isTooLate =
          PAST_STEERING.includes(messageOf(error)) ||
          hasCode(error, 'TASK_NOT_FOUND') ||
          hasCode(error, 'IDEMPOTENCY_CONFLICT');
        if (message.taskId === undefined || !isTooLate) throw error;
        return this.submit({ ...message, taskId: undefined }, parts);
      });
    } catch (error) {
      throw explained(error, parts);
    }
  }

  private async submit(outgoing: Outgoing, parts: Part[]): Promise<Replied> {
    const { caller, agent, messageId, contextId, taskId } = outgoing;
    const choices = this.choicesOf(outgoing);
    const sent = await this.router.submit(
      {
        message: { messageId, role: 'ROLE_USER', parts, contextId, taskId, ...choices },
        configuration: { historyLength: 0 },
      },
      {
        caller,
        agent,
        byOperator: caller !== DEFAULT_CALLER,
        neverAnswers: true,
        extensions: choices.extensions,
      },
    );
    if ('message' in sent) return { reply: blocksOf(sent.message.parts) };
    return { taskId: sent.task.id, as: sent.repeated ? 'repeat' : taskId ? 'steering' : 'task' };
  }

  private choicesOf({ model, ...picked }: Outgoing) {
    const pick = { repository: filled(picked.repository), base: filled(picked.base?.trim()) };
    const metadata = (pick.repository ?? pick.base) ? { [WORKSPACE_URI]: pick } : undefined;
    if (!model) return { metadata };
    const preferences = this.services.get('preferences');
    if (!preferences) throw refusals.noModels();
    // The owner has chosen from a list, and would not expect another model to stand in.
    const executionPreferences = { model, require_exact: true };
    return { metadata: { ...metadata, executionPreferences }, extensions: [preferences.uri] };
  }
}
