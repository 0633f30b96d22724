import type { AgentName } from '../callers/plan.js';

/** One router that takes calls. */
export interface RouterNode {
  pid: number;
  /** Serves both agents, at `/agents/<name>/`. */
  a2aUrl: string;
  mcpUrl: string;
  /** Changes its config, and signals it to read that. */
  reload(): void;
  /** What `a2a-router usage --json` prints. */
  usage(): Promise<unknown>;
}

export interface Victim {
  /** The summary counts kills under this name. */
  name: string;
  /** The agents whose open tasks may fail of it. Those of any other must not. */
  affects: AgentName[];
  /** Resolves with whether there was something to kill. */
  kill(): Promise<boolean>;
}

/** The routers under test, and their database. */
export interface Deployment {
  start(): Promise<void>;
  /** Those that are up now. Each call goes to any one of them. */
  nodes(): RouterNode[];
  /** What can be killed besides Codex and the peer, which the run finds itself. */
  victims: Victim[];
  /** Brings back whatever is down. */
  restart(): Promise<void>;
  /** What the database's own check finds. */
  checkIntegrity(): Promise<string[]>;
  /** Stops in good order. It is also called after a `start` that failed. */
  stop(): Promise<void>;
}

/** What a deployment is made from. */
export interface DeploymentSettings {
  /** An empty folder of its own. */
  folder: string;
  /** A router's config as JSON, but for where it keeps its state. Its entries listen on free ports. */
  config: { agents: Record<string, object>; plugins: object[] };
  /** A router's whole environment. */
  env: Record<string, string | undefined>;
  /** A planted fault, to be called with the file of a SQLite database while its router is dead. */
  tamper?: (database: string) => void;
}

export type Deploy = (site: DeploymentSettings) => Deployment;
