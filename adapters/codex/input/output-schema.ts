import { createRequire } from 'node:module';
import type * as Schemas from 'typebox/schema';
import {
  type BackendEvent,
  isRecord,
  type Message,
  type Metadata,
  problemsOf,
  RouterError,
} from '../../../core/index.js';
import { withTimeLimit } from '../../kits/agent/index.js';

const URI = 'urn:a2a-router:output-schema:v1';
const MAX_CHARACTERS = 64 * 1024;

/** A caller's `pattern` could take for ever on the wrong text. */
const CHECK_MS = 1000;

export const OUTPUT_SCHEMA_EXTENSION = {
  uri: URI,
  description: `Put a JSON Schema in the message's metadata under this URI, and get the answer also as a data artifact that matches it.`,
};

/** Loading it takes a tenth of a second, and few messages have a schema. */
function metaSchema(): object {
  const { Meta } = createRequire(import.meta.url)('typebox/schema') as typeof Schemas;
  return Meta['http://json-schema.org/draft-07/schema#'];
}

function problemIn(schema: Metadata, value: unknown): string | undefined {
  const [problem] = withTimeLimit(CHECK_MS, () => problemsOf(schema, value));
  return problem && `${problem.path || 'it'} ${problem.message}`;
}

/** The schema that the message asks for, if any. Throws if it is none. */
export function outputSchemaOf({ metadata }: Message): Metadata | undefined {
  const schema = metadata?.[URI];
  if (schema === undefined) return undefined;
  const fits =
    isRecord(schema) && schema.type === 'object' && JSON.stringify(schema).length <= MAX_CHARACTERS;
  const [problem] = fits ? problemsOf(metaSchema(), schema) : [];
  if (fits && !problem) return schema;
  const message = problem
    ? `message.metadata["${URI}"] is no JSON Schema: ${problem.path} ${problem.message}`
    : `message.metadata["${URI}"] must be a JSON Schema with "type": "object", of up to ${MAX_CHARACTERS} characters.`;
  throw new RouterError('INVALID_EXTENSION', message, { field: 'message.metadata' });
}

/** The answer as a data artifact. Codex passes the schema to the model, and does not check the answer against it. */
export function checkedOutput(schema: Metadata, answer: string): BackendEvent {
  let problem: string | undefined;
  try {
    const data: unknown = JSON.parse(answer);
    problem = problemIn(schema, data);
    if (problem === undefined) {
      return {
        artifact: { artifactId: 'output', name: 'Output', parts: [{ data, mediaType: 'application/json' }] },
        lastChunk: true,
      };
    }
  } catch (error) {
    problem =
      error instanceof SyntaxError && !error.message.includes('regular expression')
        ? 'it is not JSON.'
        : 'the schema cannot be checked.';
  }
  const said = answer.slice(0, 4000).toWellFormed();
  throw new RouterError(
    'OUTPUT_SCHEMA_MISMATCH',
    `Codex did the work, but its answer does not match the schema: ${problem} It said: ${said}`,
  );
}
