import type { Static } from 'typebox';
import { Type } from '../model/typebox.js';
import type { Backend } from './backend.js';
import { ConfigError } from './errors.js';
import { type Problem, problemsOf, problemsUnder } from '../model/validation.js';
import { resolvePath } from '../model/paths.js';
import type { Plugin } from './plugin.js';

/** The longest delay that Node's timers hold. */
export const MAX_SECONDS = 2_000_000;

const DEFAULT_STATE_DIR = '.state';
export const DEFAULT_CONCURRENCY = 4;
export const DEFAULT_STALL_SECONDS = 30 * 60;
export const MAX_OPEN_STREAMS = 10_000;

const AGENT_DEFAULTS = {
  maxQueued: 1000,
  maxWaiting: 1000,
  deadlineSeconds: 8 * 60 * 60,
  recheckSeconds: 60,
  maxOutputBytes: 64 * 1024 * 1024,
  deduplicate: true,
};

export const AgentSchema = Type.Object(
  {
    backend: Type.Unknown({ description: 'Runs the turns.' }),
    description: Type.Optional(
      Type.String({ minLength: 1, description: 'What it is for, as its card and its MCP tools say.' }),
    ),
    fallback: Type.Optional(
      Type.Unknown({ description: 'Takes a new context when the backend is known not to have started.' }),
    ),
    concurrency: Type.Optional(
      Type.Integer({
        minimum: 1,
        description: `Turns that run at once. By default ${DEFAULT_CONCURRENCY}, or one if they write a shared workspace.`,
      }),
    ),
    maxQueued: Type.Optional(
      Type.Integer({
        minimum: 1,
        default: AGENT_DEFAULTS.maxQueued,
        description: 'Tasks that may wait for a turn.',
      }),
    ),
    maxWaiting: Type.Optional(
      Type.Integer({
        minimum: 1,
        default: AGENT_DEFAULTS.maxWaiting,
        description: 'While this many tasks wait for an answer, no new one is taken.',
      }),
    ),
    deadlineSeconds: Type.Optional(
      Type.Number({
        exclusiveMinimum: 0,
        maximum: MAX_SECONDS,
        default: AGENT_DEFAULTS.deadlineSeconds,
        description:
          'Time a task may spend working. Waiting in the queue, for an answer or at a limit does not count.',
      }),
    ),
    stallSeconds: Type.Optional(
      Type.Number({
        exclusiveMinimum: 0,
        maximum: MAX_SECONDS,
        description: `A turn fails after this time with no sign of life. By default ${DEFAULT_STALL_SECONDS} for a coding agent, and never for others.`,
      }),
    ),
    onLimit: Type.Optional(
      Type.Enum(['wait', 'fail'], {
        default: 'fail',
        description: "What a task does at a usage or rate limit of the agent's provider.",
      }),
    ),
    recheckSeconds: Type.Optional(
      Type.Number({
        minimum: 0,
        maximum: MAX_SECONDS,
        default: AGENT_DEFAULTS.recheckSeconds,
        description: 'How long an unknown outcome is re-checked before the task fails.',
      }),
    ),
    maxOutputBytes: Type.Optional(
      Type.Integer({
        minimum: 1,
        default: AGENT_DEFAULTS.maxOutputBytes,
        description: 'Size of all events of one turn, as JSON.',
      }),
    ),
    deduplicate: Type.Optional(
      Type.Boolean({
        default: AGENT_DEFAULTS.deduplicate,
        description: 'A repeated messageId returns its task.',
      }),
    ),
  },
  { additionalProperties: false },
);

export const ConfigSchema = Type.Object(
  {
    stateDir: Type.Optional(
      Type.String({
        minLength: 1,
        default: DEFAULT_STATE_DIR,
        description: 'Folder of the task store, relative to this file.',
      }),
    ),
    logLevel: Type.Optional(Type.Enum(['debug', 'info', 'warn', 'error', 'silent'], { default: 'info' })),
    retentionDays: Type.Optional(
      Type.Number({
        exclusiveMinimum: 0,
        description: 'Ended tasks are removed after this time. By default they are kept.',
      }),
    ),
    maxOpenStreams: Type.Optional(
      Type.Integer({
        minimum: 1,
        default: MAX_OPEN_STREAMS,
        description: 'Streams and blocking calls that may be open at once.',
      }),
    ),
    agents: Type.Record(Type.String(), AgentSchema, { minProperties: 1 }),
    plugins: Type.Optional(
      Type.Array(Type.Unknown(), { description: 'Entries, and all else that is no backend.' }),
    ),
  },
  { additionalProperties: false },
);

export interface AgentConfig extends Static<typeof AgentSchema> {
  backend: Backend;
  fallback?: Backend;
}

export interface RouterConfig extends Static<typeof ConfigSchema> {
  agents: Record<string, AgentConfig>;
  plugins?: Plugin[];
}

/** A configured agent, with every default filled in. */
export type Agent = AgentConfig & typeof AGENT_DEFAULTS & { name: string; failedToStart?: boolean };

/** Gives a config file its types. */
export function defineConfig(config: RouterConfig): RouterConfig {
  return config;
}

function productProblems(product: unknown, kind: 'backend' | 'plugin'): Problem[] {
  const { name, run, problems } = (product ?? {}) as Partial<Backend>;
  if (problems?.length) return problems;
  let message: string | undefined;
  if (typeof product === 'function') message = 'is a factory that was not called. Add () after it.';
  else if (typeof name !== 'string')
    message = `is not a ${kind}. Give a factory's result, or { "use": "<name>" }.`;
  else if (kind === 'backend' && typeof run !== 'function')
    message = `"${name}" is no backend. Move it to plugins.`;
  else if (kind === 'plugin' && run) message = `"${name}" is a backend. Move it to agents.<name>.backend.`;
  return message ? [{ path: '', message }] : [];
}

/** Agent names appear in URLs and tool names. */
const AGENT_NAME = /^[A-Za-z][A-Za-z0-9_-]{0,39}$/;

function agentProblems(name: string, { backend, fallback }: AgentConfig): Problem[] {
  const badName = {
    path: '',
    message: 'is not a valid name. Use up to 40 letters, digits, - and _, a letter first.',
  };
  return problemsUnder(`agents.${name}`, [
    ...(AGENT_NAME.test(name) ? [] : [badName]),
    ...problemsUnder('backend', productProblems(backend, 'backend')),
    ...(fallback === undefined ? [] : problemsUnder('fallback', productProblems(fallback, 'backend'))),
  ]);
}

/** Returns the config, or throws a `ConfigError` with its mistakes. */
export function checkConfig(value: unknown, file?: string): RouterConfig {
  const shapeProblems = problemsOf(ConfigSchema, value);
  if (shapeProblems.length > 0) throw new ConfigError(shapeProblems, file);

  const config = value as RouterConfig;
  const problems = [
    ...Object.entries(config.agents).flatMap(([name, agent]) => agentProblems(name, agent)),
    ...(config.plugins ?? []).flatMap((plugin, at) =>
      problemsUnder(`plugins[${at}]`, productProblems(plugin, 'plugin')),
    ),
  ];
  if (problems.length > 0) throw new ConfigError(problems, file);
  return config;
}

export function stateDirOf(config: Pick<RouterConfig, 'stateDir'>, baseDir: string): string {
  return resolvePath(baseDir, config.stateDir ?? DEFAULT_STATE_DIR);
}

export function agentsOf(config: RouterConfig): Map<string, Agent> {
  const agents = Object.entries(config.agents).map(([name, agent]) => {
    const given = Object.entries<unknown>({ ...agent }).filter(([, value]) => value !== undefined);
    return [name, { ...AGENT_DEFAULTS, ...Object.fromEntries(given), backend: agent.backend, name }] as const;
  });
  return new Map(agents);
}
