import { isRecord, problemsOf, RouterError, type Static, type TaskRequest, Type } from '../../core/index.js';

export const URI =
  'https://github.com/phamviet86/codex-a2a-gateway/blob/main/docs/execution-preferences-extension-v1.md';

export interface Requested {
  model: string | null;
  reasoningEffort: string | null;
  requireExact: boolean;
}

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
  const [problem] = problemsOf(Preferences, fields);
  if (problem) throw invalid(`${problem.path || 'executionPreferences'} ${problem.message}`);
  const written = fields as Static<typeof Preferences>;
  const {
    model = null,
    reasoning_effort,
    reasoningEffort = reasoning_effort ?? null,
    require_exact,
    requireExact = require_exact ?? false,
  } = written;
  if (
    (reasoning_effort ?? reasoningEffort) !== reasoningEffort ||
    (require_exact ?? requireExact) !== requireExact
  ) {
    throw invalid('two spellings of one field disagree.');
  }
  if (model === null && reasoningEffort === null) throw invalid('give a model, a reasoning_effort or both.');
  return { model, reasoningEffort, requireExact };
}
