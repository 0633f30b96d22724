import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type BackendEvent, errors, type Host, isRecord, type Turn } from '../../../core/index.js';
import {
  choicesOf,
  codexErrors,
  CodexProcess,
  HISTORY_LOST,
  inputOf,
  newTaskFolder,
  NOTE_ON_LOST_HISTORY,
  notStarted,
  outputSchemaOf,
  Patience,
  type Settings,
  Transcript,
  turnFailure,
  watchMountPoints,
} from '../app-server/index.js';
import { errorOf, type ExecEvent, notificationOf, usageBetween } from './exec-events.js';
import type { Survey } from './survey.js';

const EXIT_MS = 5000;

export interface SavedContext {
  threadId: string;
  /** The thread's total. Codex tells it only when a turn completes, so it is unknown after any other. */
  usage?: Record<string, number>;
}

/** The task's saved value is the tag of its process. */
export type ExecTurn = Turn<string, SavedContext>;

export interface Setting {
  settings: Settings;
  host: Host;
  survey: Survey;
}

/** JSON's strings and booleans are also TOML's. */
function toml(value: unknown): string {
  if (!isRecord(value)) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, field]) => `${JSON.stringify(key)}=${toml(field)}`)
    .join(',')}}`;
}

const override = (key: string, value: unknown): string[] => ['-c', `${key}=${toml(value)}`];

async function optionsFor(turn: ExecTurn, { settings, host, survey }: Setting): Promise<string[]> {
  const { model, effort } = choicesOf(turn, settings.workspace);
  const schema = outputSchemaOf(turn.message);
  const schemaFile = schema && join(await newTaskFolder(host, turn.taskId), 'schema.json');
  if (schemaFile) await writeFile(schemaFile, JSON.stringify(schema), { mode: 0o600 });
  const confining = await survey.configFor(turn);
  return [
    ...['--json', '--skip-git-repo-check', ...override('approval_policy', 'never')],
    ...(confining
      ? Object.entries(confining).flatMap(([key, value]) => override(key, value))
      : ['--sandbox', survey.sandbox]),
    ...(model ? [`--model=${model}`] : []),
    ...(effort ? override('model_reasoning_effort', effort) : []),
    ...(schemaFile ? ['--output-schema', schemaFile] : []),
    ...survey.relays.flatMap((name) =>
      override(`mcp_servers.${name}.env.A2A_ROUTER_BAGGAGE`, JSON.stringify(turn.baggage)),
    ),
  ];
}

function eventIn(line: string): ExecEvent {
  try {
    const event: unknown = JSON.parse(line);
    if (isRecord(event)) return event as unknown as ExecEvent;
  } catch {
    // A wrapper script may print lines of its own.
  }
  return { type: 'noise' };
}

/** Why a `codex exec` ended before it had named a thread. Nothing has run then. */
function refusalOf(words: string, threadId: string | undefined): Error | 'thread gone' {
  if (threadId && words.includes('no rollout found')) return 'thread gone';
  return threadId && words.includes('active writer')
    ? codexErrors.threadBusy(threadId)
    : codexErrors.didNotStart(new Error(words));
}

/** Runs one `codex exec` to its end, or returns at once if the thread that it should resume is gone. */
async function* exec(
  turn: ExecTurn,
  setting: Setting,
  historyLost: boolean,
): AsyncGenerator<BackendEvent, 'thread gone' | undefined> {
  const { settings, host } = setting;
  const { workspace, diff } = choicesOf(turn, settings.workspace);
  const context = historyLost ? undefined : turn.saved.context;
  // The files go to disk first, for the sandbox to be opened for them.
  const { text, images } = await inputOf(turn.message.parts, host, turn.taskId).catch(notStarted);
  const options = await optionsFor(turn, setting).catch(notStarted);
  // Without `=`, `--image` would swallow the word after it.
  const attached = images.map((path) => `--image=${path}`);
  const args = ['exec', ...options, ...(context ? ['resume', context.threadId] : []), ...attached, '--', '-'];

  const codex = await CodexProcess.start(
    { bin: settings.bin, env: settings.env, cwd: workspace, args },
    host,
  );
  const interrupt = (): void => {
    codex.signal('SIGTERM');
    const timer = setTimeout(() => codex.signal('SIGKILL'), EXIT_MS);
    void codex.gone.then(() => clearTimeout(timer));
  };
  const patience = new Patience(settings.providerRetrySeconds, interrupt);
  const transcript = new Transcript(turn.taskId);
  let threadId: string | undefined;
  let last: ExecEvent | undefined;
  turn.signal.addEventListener('abort', interrupt);
  try {
    // Codex waits for its prompt, so nothing runs before the way to end it is on disk.
    await turn.save({ task: codex.tag });
    if (turn.signal.aborted) throw codexErrors.neverSent();
    codex.endInput(historyLost ? `(${NOTE_ON_LOST_HISTORY})\n\n${text}` : text);

    for await (const line of codex.lines()) {
      const event = eventIn(line);
      if (event.thread_id !== undefined) {
        threadId = event.thread_id;
        await turn.save({ context: { threadId } });
        yield {
          status: { message: historyLost ? HISTORY_LOST : undefined },
          metadata: { codexThreadId: threadId, historyLost: historyLost || undefined },
        };
      }
      const notification = notificationOf(event);
      if (notification) patience.notified(notification);
      if (notification) yield* transcript.eventsFor(notification);
      if (event.type === 'turn.completed' || event.type === 'turn.failed') last = event;
    }
  } finally {
    turn.signal.removeEventListener('abort', interrupt);
    patience.reset();
    if (!last) interrupt();
    await codex.gone;
  }

  if (threadId !== undefined && last?.usage) {
    await turn.save({ context: { threadId, usage: last.usage } });
    const before = context ? context.usage : {};
    const usage = before && usageBetween(before, last.usage);
    if (usage) yield { usage };
    yield* transcript.ending({ historyLost, diff, outputSchema: outputSchemaOf(turn.message) });
    return undefined;
  }
  if (last) throw turnFailure(errorOf(last.error?.message ?? ''));
  if (patience.failure ?? turn.signal.reason) throw patience.failure ?? codexErrors.interrupted();
  if (threadId !== undefined) throw errors.outcomeUnknown(codexErrors.exited(undefined));
  const refusal = refusalOf(codex.lastWords, context?.threadId);
  if (refusal !== 'thread gone') throw refusal;
  return refusal;
}

export async function* execTurn(turn: ExecTurn, setting: Setting): AsyncGenerator<BackendEvent> {
  const removeMountPoints = watchMountPoints(
    setting.host,
    choicesOf(turn, setting.settings.workspace).workspace,
  );
  try {
    if ((yield* exec(turn, setting, false)) === 'thread gone') yield* exec(turn, setting, true);
  } finally {
    await removeMountPoints();
  }
}
