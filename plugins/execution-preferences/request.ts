import {
  assertMatches,
  isRecord,
  matches,
  type Metadata,
  RouterError,
  type Static,
  type TaskRequest,
  Type,
} from '../../core/index.js';

export const URI =
  'https://github.com/phamviet86/codex-a2a-gateway/blob/main/docs/execution-preferences-extension-v1.md';

const Requested = Type.Object({
  model: Type.Union([Type.String(), Type.Null()]),
  reasoningEffort: Type.Union([Type.String(), Type.Null()]),
  requireExact: Type.Boolean(),
});
export type Requested = Static<typeof Requested>;

const Effort = Type.Optional(Type.String({ minLength: 1, maxLength: 64 }));
const Exact = Type.Optional(Type.Boolean());
const Preferences = Type.Object(
  {
    model: Type.Optional(Type.String({ minLength: 1, maxLength: 200 })),
    reasoning_effort: Effort,
    reasoningEffort: Effort,
    require_exact: Exact,
    requireExact: Exact,
  },
  { additionalProperties: false },
);

const invalid = (problem: string): RouterError =>
  new RouterError('INVALID_EXTENSION', `Execution preferences: ${problem}`, {
    field: 'message.metadata.executionPreferences',
  });

/** What the request asks for, if it uses the extension at all. */
export function requestedIn({ extensions, message }: TaskRequest): Requested | undefined {
  const given = message.metadata?.executionPreferences;
  const uses = [extensions.includes(URI), message.extensions?.includes(URI) ?? false, given !== undefined];
  if (!uses.includes(true)) return undefined;
  if (uses.includes(false)) {
    throw invalid(
      `name ${URI} in both the A2A-Extensions header and message.extensions, and give message.metadata.executionPreferences.`,
    );
  }

  const fields = isRecord(given)
    ? Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null))
    : given;
  assertMatches(Preferences, fields, ({ path, message }) =>
    invalid(`${path || 'executionPreferences'} ${message}`),
  );
  const {
    model = null,
    reasoning_effort,
    reasoningEffort = reasoning_effort ?? null,
    require_exact,
    requireExact = require_exact ?? false,
  } = fields;
  if (
    (reasoning_effort ?? reasoningEffort) !== reasoningEffort ||
    (require_exact ?? requireExact) !== requireExact
  ) {
    throw invalid('two spellings of one field disagree.');
  }
  if (model === null && reasoningEffort === null) throw invalid('give a model, a reasoning_effort or both.');
  return { model, reasoningEffort, requireExact };
}

/** What a task's message asked for, as it was noted in the task's metadata when the message came. */
export function notedIn({ executionPreferences: noted }: Metadata): Requested | undefined {
  return isRecord(noted) && matches(Requested, noted.requested) ? noted.requested : undefined;
}
