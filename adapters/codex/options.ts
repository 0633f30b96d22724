import { ConfigError, type Host, MAX_SECONDS, type Static, type Turn, Type } from '../../core/index.js';
import { choicesOf, isFolder, SANDBOXES } from '../kits/agent/index.js';
import { codexErrors } from './errors.js';

const DEFAULTS = {
  bin: 'codex',
  approvalPolicy: 'never' as const,
  approver: 'caller' as const,
  answerSeconds: 24 * 60 * 60,
  detached: false,
  idleSeconds: 300,
  maxIdleThreads: 16,
  providerRetrySeconds: 120,
  hideStore: true,
};

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ minimum: 0, maximum: MAX_SECONDS, default: fallback, description }));

/** The options of both Codex backends. */
export const CodexOptions = Type.Object({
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
  env: Type.Optional(
    Type.Record(Type.String(), Type.String(), {
      description: 'Further variables for Codex, such as CODEX_HOME.',
    }),
  ),
  hideStore: Type.Optional(
    Type.Boolean({
      default: DEFAULTS.hideStore,
      description: "Denies Codex the router's stored tasks and its socket.",
    }),
  ),
  allowRead: Type.Optional(
    Type.Array(Type.String({ minLength: 1 }), {
      description: 'Credential stores, or files in them, that Codex may read after all, such as ~/.npmrc.',
    }),
  ),
  providerRetrySeconds: seconds(
    DEFAULTS.providerRetrySeconds,
    'How long Codex may retry a provider that fails.',
  ),
});

export const Options = Type.Object({
  ...CodexOptions.properties,
  approvalPolicy: Type.Optional(
    Type.Enum(['never', 'on-request', 'untrusted'], {
      default: DEFAULTS.approvalPolicy,
      description: 'When Codex asks before it acts.',
    }),
  ),
  approver: Type.Optional(
    Type.Enum(['caller', 'operator'], {
      default: DEFAULTS.approver,
      description: 'Who may grant an approval.',
    }),
  ),
  answerSeconds: seconds(DEFAULTS.answerSeconds, 'How long a request waits before it counts as refused.'),
  detached: Type.Optional(
    Type.Boolean({ default: DEFAULTS.detached, description: 'Codex outlives the router, with its turns.' }),
  ),
  idleSeconds: seconds(
    DEFAULTS.idleSeconds,
    'How long an idle thread is held before others may open it in Codex.',
  ),
  maxIdleThreads: Type.Optional(
    Type.Integer({ minimum: 0, default: DEFAULTS.maxIdleThreads, description: 'Idle threads held at once.' }),
  ),
});
export type Options = Static<typeof Options>;

/** The options with their defaults, and with absolute paths. */
export type Settings = Options & Required<Pick<Options, keyof typeof DEFAULTS | 'allowRead'>>;

export function settingsOf(options: Options, host: Host): Settings {
  const given = Object.entries<unknown>(options).filter(([, value]) => value !== undefined);
  const settings = {
    ...DEFAULTS,
    ...Object.fromEntries(given),
    workspace: host.resolvePath(options.workspace),
    allowRead: (options.allowRead ?? []).map((path) => host.resolvePath(path)),
  };
  if (!isFolder(settings.workspace)) {
    const message = `${JSON.stringify(options.workspace)} is not a folder. Give the folder that Codex should work in.`;
    throw new ConfigError([{ path: 'workspace', message }]);
  }
  if (settings.detached && process.platform === 'win32')
    throw new ConfigError([{ path: 'detached', message: 'is not available on Windows.' }]);
  return /[/\\]/.test(settings.bin) ? { ...settings, bin: host.resolvePath(settings.bin) } : settings;
}

export function assertWorkspace(turn: Pick<Turn, 'settings'>, { workspace }: Settings): void {
  if (!isFolder(workspace) || !isFolder(choicesOf(turn, workspace).workspace))
    throw codexErrors.workspaceGone();
}
