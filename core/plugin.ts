import type { Finding } from './backend.js';
import type { Identity } from './hooks.js';
import type { Host } from './host.js';
import type { Router } from './router.js';
import type { Storage } from './storage.js';

/** An entry, or a feature that works through hooks. */
export interface Plugin {
  name: string;
  /** Environment variables that hold this plugin's secrets. They reach no child process and no log. */
  secrets?: string[];
  /** It listens on the network, so `a2a-router mcp` never starts its router by itself. */
  opensPort?: boolean;
  /** For an entry: the agents that it lets callers reach. */
  exposes?: string[];
  /** The callers that it lets in. The open tasks of one that was listed once, and is no longer, are rejected. */
  callers?: Identity[];
  /** Whether its `prepare` hook gives each context of this agent a workspace of its own, so that they run side by side. */
  isolates?(agent: string): boolean;
  /** Gives the store and the queue, in place of SQLite's and the process's own. It runs first, and for one plugin at most. */
  storage?(host: Pick<Host, 'log' | 'secret' | 'stateDir'>): Promise<Storage>;
  /** Taps hooks and checks options. It runs before any backend starts. */
  setup?(router: Router, host: Host): Promise<void> | void;
  /** Opens ports and the like. It runs once the backends have started, and before any task does. */
  start?(router: Router, host: Host): Promise<void> | void;
  /** Read-only checks for `doctor`, which calls `setup` and no `start`. `running` says whether the real router runs. */
  check?(router: Router, host: Host, state: { running: boolean }): Promise<Finding[]> | Finding[];
  /** Runs once no turn is live and while tasks can still be read. Also called after a `start` that threw. */
  stop?(): Promise<void> | void;
  /** Shown to the operator at start, such as `{ 'Agent Card': url }`. */
  facts?(): Record<string, string>;
}

/** Gives a plugin its types. */
export function definePlugin(plugin: Plugin): Plugin {
  return plugin;
}
