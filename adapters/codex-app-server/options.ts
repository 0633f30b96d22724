import { MAX_SECONDS, SANDBOXES, type Static, Type } from '../../core/index.js';

export const DEFAULTS = {
  bin: 'codex',
  approvalPolicy: 'never' as const,
  idleSeconds: 300,
  maxIdleThreads: 16,
  providerRetrySeconds: 120,
};

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ minimum: 0, maximum: MAX_SECONDS, default: fallback, description }));

export const Options = Type.Object({
  workspace: Type.String({ minLength: 1, description: 'The folder that Codex works in.' }),
  bin: Type.Optional(
    Type.String({
      minLength: 1,
      default: DEFAULTS.bin,
      description: 'The Codex command: a name on PATH, or a path.',
    }),
  ),
  sandbox: Type.Optional(
    Type.Enum(SANDBOXES, { description: 'By default, your own Codex setting for the workspace.' }),
  ),
  approvalPolicy: Type.Optional(
    Type.Enum(['never', 'on-request', 'untrusted'], {
      default: DEFAULTS.approvalPolicy,
      description: 'When Codex asks before it acts.',
    }),
  ),
  env: Type.Optional(
    Type.Record(Type.String(), Type.String(), {
      description: 'Further variables for Codex, such as CODEX_HOME.',
    }),
  ),
  idleSeconds: seconds(
    DEFAULTS.idleSeconds,
    'How long an idle thread is held before others may open it in Codex.',
  ),
  maxIdleThreads: Type.Optional(
    Type.Integer({ minimum: 0, default: DEFAULTS.maxIdleThreads, description: 'Idle threads held at once.' }),
  ),
  providerRetrySeconds: seconds(
    DEFAULTS.providerRetrySeconds,
    'How long Codex may retry a provider that fails.',
  ),
});
export type Options = Static<typeof Options>;

/** The options with their defaults, and with absolute paths. */
export type Settings = Options & Required<Pick<Options, keyof typeof DEFAULTS>>;
