import type { AgentHome, Sandbox } from '../kits/agent/index.js';
import type { Limit, PromptError } from './limits.js';

/** What the router knows of one ACP program. */
export interface Preset {
  /** The backend's name, as `use` gives it. */
  name: string;
  title: string;
  command: string;
  args?: string[];
  /** The shell command that installs it. */
  install: string;
  /** A sentence that says how to log in. */
  login: string;
  /** Its session mode under each sandbox. */
  modes: Record<Sandbox, string | undefined>;
  /** `env` is the environment that it starts with. */
  home(env: NodeJS.ProcessEnv): AgentHome;
  /** Makes what it expects to find at its start, and may not make itself. */
  prepare?(env: NodeJS.ProcessEnv): void;
  /** Variables that it always needs. The `env` option outranks them. */
  env?(sandbox: Sandbox, env: NodeJS.ProcessEnv, workspace: string): Record<string, string>;
  /** By the id of an authentication method, the variables of which one satisfies it. */
  authVariables?(env: NodeJS.ProcessEnv): Record<string, string[]>;
  /** The variables with KEY, SECRET or TOKEN in their name that are its own. With this, it inherits no other such. */
  ownSecrets?: RegExp;
  /** The command lines of what it runs for itself during a prompt. These are not ended with the task. */
  ownCommands?: RegExp;
  /** For a session without a title it starts a turn of its own, which can run commands and outlast the task. */
  needsTitle?: boolean;
  /** The `_meta` of each request that opens a session. */
  sessionMeta?(sandbox: Sandbox): Record<string, unknown>;
  /** Names in a workspace that hold its permissions or hooks, by which it could approve itself. They stay read-only. */
  workspaceSettings?: string[];
  /** The limit of its provider that this error tells of, if it does. */
  limitIn?: (error: PromptError) => Limit | undefined;
  /** If its model's first request for a prompt fails, it takes that prompt out of the session. */
  dropsFailedPrompt?: boolean;
  /** If it offers `_session/steering`, it either adds the message to the running prompt or leaves it alone. */
  steers?: boolean;
}
