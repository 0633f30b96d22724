import { type Host, MAX_SECONDS, type Static, Type } from '../../core/index.js';

const DEFAULTS = { fixRounds: 2, setupSeconds: 1800, checkSeconds: 1800 };
export const IDLE_SECONDS = 24 * 60 * 60;

const text = (description: string) => Type.Optional(Type.String({ minLength: 1, description }));
const list = (description: string) =>
  Type.Optional(Type.Array(Type.String({ minLength: 1 }), { description }));
const flag = (description: string) => Type.Optional(Type.Boolean({ default: false, description }));
const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: MAX_SECONDS, default: fallback, description }));
const command = (description: string) =>
  Type.Optional(Type.String({ description: `${description} An empty one runs nothing.` }));

/** Given beside `repositories`, these hold for each of those and for the agent's own workspace. */
const Shared = Type.Object({
  base: text('The branch, tag or commit that a context starts from. By default, HEAD.'),
  copy: list('Ignored files and folders to copy into a worktree, as patterns like those of .gitignore.'),
  setup: command('A shell command that makes a new worktree ready.'),
  check: command("A shell command that has to pass on a task's changes."),
  fixRounds: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: 20,
      default: DEFAULTS.fixRounds,
      description: 'How often the agent is sent back to fix a failing check.',
    }),
  ),
  setupSeconds: seconds(DEFAULTS.setupSeconds, 'How long `setup` may take.'),
  checkSeconds: seconds(DEFAULTS.checkSeconds, 'How long `check` may take.'),
  setupNetwork: flag('Whether `setup` has the network.'),
  checkNetwork: flag('Whether `check` has the network.'),
  allowRead: list('Credential stores that `setup` and `check` may read after all, such as ~/.npmrc.'),
  sandbox: Type.Optional(
    Type.Enum(['workspace-write', 'danger-full-access'], {
      default: 'workspace-write',
      description: 'How far `setup` and `check` may reach.',
    }),
  ),
});

const Repository = Type.Object(
  {
    path: Type.String({
      minLength: 1,
      description: 'The checkout, or the folder in it that agents work in.',
    }),
    callers: list('The only callers that may pick it. By default, all.'),
    ...Shared.properties,
  },
  { additionalProperties: false },
);

export const Options = Type.Object({
  agents: Type.Optional(
    Type.Array(Type.String(), { minItems: 1, description: 'By default, every agent that has a workspace.' }),
  ),
  repositories: Type.Optional(
    Type.Record(Type.String(), Repository, { description: 'What a message may pick, by name.' }),
  ),
  idleSeconds: seconds(
    IDLE_SECONDS,
    'How long an unused worktree is kept. It is made again from its branch.',
  ),
  ...Shared.properties,
});
export type Options = Static<typeof Options>;

/** All that the config says of one repository. Paths are absolute. */
export type RepositorySettings = Static<typeof Repository> & typeof DEFAULTS;

/** Without a `name`, those of the agent's own `workspace`. `undefined` if the config has no such repository. */
export function settingsOf(
  options: Options,
  host: Host,
  name: string | undefined,
  workspace: string,
): RepositorySettings | undefined {
  const { repositories = {} } = options;
  const own =
    name === undefined
      ? { path: workspace }
      : Object.hasOwn(repositories, name)
        ? repositories[name]
        : undefined;
  if (!own) return undefined;
  const given = [options, own]
    .flatMap((one) => Object.entries<unknown>(one))
    .filter(([, value]) => value !== undefined);
  const settings: RepositorySettings = {
    ...DEFAULTS,
    ...Object.fromEntries(given),
    path: host.resolvePath(own.path),
  };
  return { ...settings, allowRead: settings.allowRead?.map((path) => host.resolvePath(path)) };
}
