import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type BackendEvent, errors, type Host, isRecord, type Turn } from '../../../core/index.js';
import { choicesOf, NOTE_ON_LOST_HISTORY, watchMountPoints } from '../../kits/agent/index.js';
import { launchOf, startCodex } from '../client/codex-process.js';
import { ProviderTimeout } from '../client/provider-timeout.js';
import { recordedImages, recordedResponses, usageOfAll } from '../client/thread-record.js';
import { codexErrors, notStarted, turnFailure } from '../errors.js';
import { inputOf } from '../input/input.js';
import { outputSchemaOf } from '../input/output-schema.js';
import type { Settings } from '../options.js';
import { HISTORY_LOST, Transcript } from '../transcript/transcript.js';
import { errorOf, type ExecEvent, notificationOf } from './exec-events.js';
import type { Survey } from './survey.js';

export interface SavedContext {
  threadId: string;
  /** The newest task, which may have several turns, and how many responses the thread had had before that. */
  task?: { id: string; responsesBefore: number | undefined };
}

/** The task's saved value is the tag of its process. */
export type ExecTurn = Turn<string, SavedContext>;

export interface Installation {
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

async function writeSchema(folder: string, schema: object): Promise<string> {
  const file = join(folder, 'schema.json');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(file, JSON.stringify(schema), { mode: 0o600 });
  return file;
}

async function optionsFor(turn: ExecTurn, { settings, host, survey }: Installation): Promise<string[]> {
  const { model, effort } = choicesOf(turn, settings.workspace);
  const schema = outputSchemaOf(turn.message);
  const schemaFile = schema && (await writeSchema(host.taskFolder(turn.taskId, 'schema'), schema));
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

async function taskIn(
  context: SavedContext | undefined,
  id: string,
  installation: Installation,
): Promise<NonNullable<SavedContext['task']>> {
  if (context?.task?.id === id) return context.task;
  const responses = context ? await recordedResponses(installation, context.threadId) : [];
  return { id, responsesBefore: responses?.length };
}

/** Runs one `codex exec` to its end, or returns at once if the thread that it should resume is gone. */
async function* exec(
  turn: ExecTurn,
  installation: Installation,
  historyLost: boolean,
): AsyncGenerator<BackendEvent, 'thread gone' | undefined> {
  const { settings, host } = installation;
  const { workspace, diff, model = installation.survey.model } = choicesOf(turn, settings.workspace);
  const context = historyLost ? undefined : turn.saved.context;
  const task = await taskIn(context, turn.taskId, installation);
  // The files go to disk first, for the sandbox to be opened for them.
  const { text, images } = await inputOf(turn.message.parts, host, turn).catch(notStarted);
  const options = await optionsFor(turn, installation).catch(notStarted);
  // Without `=`, `--image` would swallow the word after it.
  const attached = images.map((path) => `--image=${path}`);
  const args = ['exec', ...options, ...(context ? ['resume', context.threadId] : []), ...attached, '--', '-'];

  const startedAt = Date.now();
  const codex = await startCodex(host, { ...launchOf(settings, args), cwd: workspace, signal: turn.signal });
  const providerTimeout = new ProviderTimeout(settings.providerRetrySeconds, () => void codex.interrupt());
  const transcript = new Transcript(turn.taskId);
  let threadId: string | undefined;
  let last: ExecEvent | undefined;
  try {
    // Codex waits for its prompt, so nothing runs before the way to end it is on disk.
    await turn.save({ task: codex.tag });
    if (turn.signal.aborted) throw codexErrors.neverSent();
    codex.stdin.end(historyLost ? `(${NOTE_ON_LOST_HISTORY})\n\n${text}` : text);

    for await (const line of codex.lines()) {
      turn.alive();
      const event = eventIn(line);
      if (event.thread_id !== undefined) {
        threadId = event.thread_id;
        await turn.save({ context: { threadId, task } });
        yield {
          status: { message: historyLost ? HISTORY_LOST : undefined },
          metadata: { codexThreadId: threadId, model, historyLost: historyLost || undefined },
        };
      }
      const notification = notificationOf(event);
      if (notification) providerTimeout.notified(notification);
      if (notification) yield* transcript.eventsFor(notification);
      if (event.type === 'turn.completed' || event.type === 'turn.failed') last = event;
    }
  } finally {
    providerTimeout.reset();
    await (last ? codex.gone : codex.interrupt());
  }

  if (threadId !== undefined && task.responsesBefore !== undefined) {
    const responses = (await recordedResponses(installation, threadId))?.slice(task.responsesBefore) ?? [];
    if (responses.length > 0) yield { usage: usageOfAll(responses) };
  }
  if (threadId !== undefined)
    for await (const image of recordedImages(installation, threadId, startedAt))
      yield* transcript.imagesIn([image]);
  if (threadId !== undefined && last?.type === 'turn.completed') {
    yield* transcript.ending({ historyLost, diff, outputSchema: outputSchemaOf(turn.message) });
    return undefined;
  }
  if (last) throw turnFailure(errorOf(last.error?.message ?? ''));
  if (turn.signal.reason && threadId !== undefined && !codex.isAllGone) throw errors.stopUnconfirmed();
  if (providerTimeout.failure ?? turn.signal.reason)
    throw providerTimeout.failure ?? codexErrors.interrupted();
  if (threadId !== undefined) throw errors.outcomeUnknown(codexErrors.exited(undefined));
  const refusal = refusalOf(codex.stderr, context?.threadId);
  if (refusal !== 'thread gone') throw refusal;
  return refusal;
}

export async function* execTurn(turn: ExecTurn, installation: Installation): AsyncGenerator<BackendEvent> {
  const removeMountPoints = watchMountPoints(
    installation.host,
    choicesOf(turn, installation.settings.workspace).workspace,
  );
  try {
    if ((yield* exec(turn, installation, false)) === 'thread gone') yield* exec(turn, installation, true);
  } finally {
    await removeMountPoints();
  }
}
