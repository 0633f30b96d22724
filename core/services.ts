import type { Logger } from 'pino';
import type { Revocation } from './callers.js';
import type { Agent } from './config.js';
import type { Hooks } from './hooks.js';
import type { TaskLog } from './log/task-log.js';
import type { Queue } from './queue.js';
import type { Announcer } from './runner/announcer.js';
import type { Workspaces } from './runner/workspaces.js';
import type { Store } from './store/store.js';

/** What the parts of one router share. */
export interface Services {
  agents: Map<string, Agent>;
  hooks: Hooks;
  log: Logger;
  queue: Queue;
  store: Store;
  announcer: Announcer;
  workspaces: Workspaces;
  revocation: Revocation;
  stateDir: string;
  taskLog: TaskLog;
  /** Its name among the nodes that share the store, if any do. */
  node: string | undefined;
  /** Names this process in the claims that it makes. */
  owner: string;
}
