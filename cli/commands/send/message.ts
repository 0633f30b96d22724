import { randomUUID } from 'node:crypto';
import type * as kit from '../../../adapters/kits/agent/index.js';
import { hasCode } from '../../../core/control/index.js';
import type { Metadata, Part, SendParams } from '../../../core/index.js';
import type { Connection } from '../../lookup/connection.js';
import { wholeId } from '../../lookup/task-ids.js';

/** Loading the kit would take longer than the whole command. */
const WORKSPACE_URI: typeof kit.WORKSPACE_URI = 'urn:a2a-router:workspace:v1';
const SCHEMA_URI = 'urn:a2a-router:output-schema:v1';

export interface MessageOptions {
  context?: string;
  task?: string;
  messageId?: string;
  repository?: string;
  base?: string;
  from?: string;
  file?: string[];
  schema?: string;
}

async function taskId(given: string | undefined, { searchIds }: Connection): Promise<string | undefined> {
  if (given === undefined) return undefined;
  // Another agent may fail to list its tasks, and yet know the id.
  return wholeId(given, searchIds).catch((error: unknown) => {
    if (hasCode(error, 'AMBIGUOUS_ID')) throw error;
    return given;
  });
}

/** The message that the command line describes. */
export async function messageOf(
  text: string,
  options: MessageOptions,
  connection: Connection,
): Promise<SendParams['message']> {
  const { context: contextId, messageId = randomUUID(), repository, base, file = [], schema } = options;
  const parts: Part[] = [{ text }];
  const metadata: Metadata = {};
  for (const path of file) parts.push(await (await import('./attachments.js')).filePart(path));
  if (schema !== undefined) metadata[SCHEMA_URI] = await (await import('./attachments.js')).schemaIn(schema);
  const from = await taskId(options.from, connection);
  if ((repository ?? base ?? from) !== undefined) metadata[WORKSPACE_URI] = { repository, base, from };
  return {
    messageId,
    role: 'ROLE_USER',
    parts,
    contextId,
    taskId: await taskId(options.task, connection),
    ...(Object.keys(metadata).length > 0 && { metadata }),
  };
}
