/** Reads Codex's own file of a thread, for what Codex tells late or never. */
import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, type Host, RouterError } from '../../../core/index.js';
import { linesOf } from '../../kits/agent/index.js';
import type { Settings } from '../options.js';
import { homeOf } from '../sandbox/codex-home.js';
import type { ImageGeneration, Usage } from './protocol.js';

const IMAGE_KIND = 'image_gen.generation';

/** What Codex notes as soon as a response of the model is complete. */
interface UsageRecord {
  turn_id: string;
  usage: Partial<Record<string, number>>;
}

/** What Codex notes of an event, such as the completion of an item. */
interface EventRecord {
  completed_at_ms?: number;
  item?: Omit<ImageGeneration, 'type'> & { kind?: string };
}

interface Source {
  settings: Settings;
  host: Host;
}

export function usageOfAll(responses: UsageRecord[]): Usage {
  const count = (key: string): number => responses.reduce((sum, { usage }) => sum + (usage[key] ?? 0), 0);
  return {
    inputTokens: count('input_tokens'),
    cachedInputTokens: count('cached_input_tokens'),
    outputTokens: count('output_tokens'),
    reasoningOutputTokens: count('reasoning_output_tokens'),
    totalTokens: count('input_tokens') + count('output_tokens'),
  };
}

/** The payloads of the lines that have `mark` and this type. Parsing every line would take far longer. */
async function* recordsOf<Payload>(
  { settings, host }: Source,
  threadId: string,
  wanted: { type: string; mark: string },
): AsyncGenerator<Payload> {
  const sessions = join(homeOf(host.childEnvironment(settings.env), settings.workspace), 'sessions');
  const name = (await readdir(sessions, { recursive: true })).find((one) =>
    one.endsWith(`-${threadId}.jsonl`),
  );
  if (name === undefined) throw new RouterError('CODEX_NO_RECORD', 'Codex has no file of the thread.');
  for await (const line of linesOf(createReadStream(join(sessions, name)))) {
    if (!line.includes(wanted.mark)) continue;
    const { type, payload } = JSON.parse(line) as { type: string; payload: Payload };
    if (type === wanted.type) yield payload;
  }
}

function warn({ host }: Source, err: unknown): void {
  if (!hasCode(err, 'CODEX_NO_RECORD')) host.log.warn({ err }, "Codex's record of a thread cannot be read");
}

/**
 * A thread's responses, or `undefined` if its file cannot be read. Codex tells of one only once its tools have run, and
 * `codex exec` only as a total, and only if the turn completes.
 */
export async function recordedResponses(
  source: Source,
  threadId: string,
): Promise<UsageRecord[] | undefined> {
  const wanted = { type: 'token_usage_record', mark: '"type":"token_usage_record"' };
  const records: UsageRecord[] = [];
  try {
    for await (const record of recordsOf<UsageRecord>(source, threadId, wanted)) records.push(record);
    return records;
  } catch (err) {
    warn(source, err);
    return undefined;
  }
}

/** The images that a thread has generated since this time, of which `codex exec` tells nothing. */
export async function* recordedImages(
  source: Source,
  threadId: string,
  since: number,
): AsyncGenerator<ImageGeneration> {
  const wanted = { type: 'event_msg', mark: `"kind":"${IMAGE_KIND}"` };
  try {
    for await (const { item, completed_at_ms: at = 0 } of recordsOf<EventRecord>(source, threadId, wanted))
      if (item?.kind === IMAGE_KIND && at >= since) yield { ...item, type: 'imageGeneration' };
  } catch (err) {
    warn(source, err);
  }
}
