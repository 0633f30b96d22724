import type { Sandbox } from '../kits/agent/index.js';

/** Where an agent keeps its login, sessions and settings. Paths are absolute, and need not exist. */
export interface AgentHome {
  /** What it has to write. A missing one is made, as a folder. */
  writable: string[];
  /** What it reads of its own and must not change, since the owner's next run of it would obey that: settings, hooks, plugins. */
  readOnly?: string[];
}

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
  /** Variables that it always needs. The `env` option outranks them. */
  env?(sandbox: Sandbox, env: NodeJS.ProcessEnv): Record<string, string>;
  /** By the id of an authentication method, the variables of which one satisfies it. */
  authVariables?: Record<string, string[]>;
  /** The `_meta` of each request that opens a session. */
  sessionMeta?(sandbox: Sandbox): Record<string, unknown>;
  /** Paths in a workspace that hold its permissions or hooks, by which it could approve itself. They stay read-only. */
  workspaceSettings?: string[];
}
