import type { Problem } from '../model/validation.js';
import type { Storage } from '../store/contract.js';
import type { Command } from './commands.js';
import type { Finding } from './description.js';
import type { Identity } from './hooks.js';
import type { Host } from './host.js';
import type { Router } from './router.js';

/** An entry, or a feature that works through hooks. */
export interface Plugin {
  name: string;
  /** Environment variables that hold this plugin's secrets. They reach no child process and no log. */
  secrets?: string[];
  /** Mistakes in its options. A router reports them with their place in the config, and does not start. */
  problems?: Problem[];
  /** What it adds to the `a2a-router` command. */
  commands?: Command[];
  /** It listens on the network, so no command starts its router in the background. */
  opensPort?: boolean;
  /** For an entry: the agents that it lets callers reach. */
  exposes?: string[];
  /**
   * The callers that it lets in. The open tasks of one that was listed once, and is no longer, are rejected. With
   * `isPrefix`, an entry stands for all whose names start with its `caller`, and no other entry may name any of them.
   */
  callers?: (Identity & { isPrefix?: boolean })[];
  /** Whether the turns of tasks that are sent to `agent`, and run on `runsOn`, keep from changing a shared workspace. */
  isolates?(agent: string, runsOn: string): boolean;
  /** Gives the store and the queue, in place of SQLite's and the process's own. It runs first, and for one plugin at most. */
  storage?(host: Pick<Host, 'log' | 'secret' | 'stateDir'>): Promise<Storage>;
  /** Taps hooks and checks options. It runs before any backend starts. */
  setup?(router: Router, host: Host): Promise<void> | void;
  /** Opens ports and the like. It runs once the backends have started, and before any task does. */
  start?(router: Router, host: Host): Promise<void> | void;
  /** Read-only checks for `doctor`, which calls `setup` and no `start`. `running` says whether the real router runs. */
  check?(router: Router, host: Host, state: { running: boolean }): Promise<Finding[]> | Finding[];
  /** Runs once no live turn has its taps, and while tasks can still be read. Also called after a `start` that threw. */
  stop?(): Promise<void> | void;
  /** Shown to the operator at start, such as `{ 'Agent Card': url }`. */
  facts?(): Record<string, string>;
}

/** Gives a plugin its types. */
export function definePlugin(plugin: Plugin): Plugin {
  return plugin;
}
