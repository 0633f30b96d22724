import { ConfigError, type Host, MAX_SECONDS, type Static, Type } from '../../core/index.js';
import { assertOutOfReach, isFolder, type Reach, SANDBOXES } from '../kits/agent/index.js';
import { presetOfCommand } from './codex-acp.js';
import type { Preset } from './preset.js';

export const DEFAULTS = {
  sandbox: 'workspace-write' as const,
  approver: 'operator' as const,
  answerSeconds: 24 * 60 * 60,
  startSeconds: 60,
  idleSeconds: 300,
};

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ minimum: 0, maximum: MAX_SECONDS, default: fallback, description }));

const paths = (description: string) =>
  Type.Optional(Type.Array(Type.String({ minLength: 1 }), { description }));

export const Options = Type.Object({
  command: Type.String({ minLength: 1, description: "The agent's command: a name on PATH, or a path." }),
  args: Type.Optional(Type.Array(Type.String(), { description: 'Its arguments, such as --acp.' })),
  workspace: Type.String({ minLength: 1, description: 'The folder that the agent works in.' }),
  env: Type.Optional(
    Type.Record(Type.String(), Type.String(), { description: 'Further variables for the agent.' }),
  ),
  sandbox: Type.Optional(
    Type.Enum(SANDBOXES, { default: DEFAULTS.sandbox, description: 'How far the agent may write.' }),
  ),
  home: paths('The folders of its login and sessions, which its sandbox lets it write, such as ~/.my-agent.'),
  allowRead: paths('Credential stores, or files in them, that it may read after all, such as ~/.npmrc.'),
  mode: Type.Optional(
    Type.String({
      minLength: 1,
      description: "The id of a session mode. By default, the agent's own choice.",
    }),
  ),
  approver: Type.Optional(
    Type.Enum(['caller', 'operator'], {
      default: DEFAULTS.approver,
      description: 'Who may grant an approval.',
    }),
  ),
  answerSeconds: seconds(DEFAULTS.answerSeconds, 'How long a request waits before it counts as refused.'),
  startSeconds: seconds(DEFAULTS.startSeconds, 'How long the agent may take to start, or to open a session.'),
  idleSeconds: seconds(
    DEFAULTS.idleSeconds,
    "How long an idle session, or a worktree's idle agent, is kept if the agent can resume.",
  ),
});
export type Options = Static<typeof Options>;

/** The options with their defaults, and with absolute paths. */
export type Settings = Options &
  Required<Pick<Options, keyof typeof DEFAULTS>> & {
    preset?: Preset;
    /** What plugins have chosen for the workspace of one process. */
    reach?: Reach;
  };

/** Throws if the workspace is missing, or holds something of the router's. */
export function settingsOf(options: Options, host: Host, named?: Preset): Settings {
  const workspace = host.resolvePath(options.workspace);
  if (!isFolder(workspace)) {
    const message = `${JSON.stringify(options.workspace)} is not a folder. Give the folder that the agent should work in.`;
    throw new ConfigError([{ path: 'workspace', message }]);
  }
  const { sandbox = DEFAULTS.sandbox } = options;
  const resolved = (list: string[] = []): string[] => list.map((path) => host.resolvePath(path));
  const [home, allowRead] = [resolved(options.home), resolved(options.allowRead)];
  assertOutOfReach(host, [...(sandbox === 'read-only' ? [] : [workspace]), ...home]);
  const command = /[/\\]/.test(options.command) ? host.resolvePath(options.command) : options.command;
  const preset = named ?? presetOfCommand([command, ...(options.args ?? [])]);
  const given = Object.entries<unknown>(options).filter(([, value]) => value !== undefined);
  const mode = options.mode ?? preset?.modes[sandbox];
  return { ...DEFAULTS, ...Object.fromEntries(given), workspace, command, home, allowRead, mode, preset };
}
