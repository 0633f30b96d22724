import type { Logger } from 'pino';
import type { Agent } from '../api/config.js';
import type { Hooks } from '../api/hooks.js';
import type { Storage } from '../store/contract.js';
import type { TaskReader } from '../store/task-reader.js';
import type { Notifier } from './notifier.js';
import type { WorkspaceLocks } from './workspaces.js';

/** What the parts of one router share. */
export interface Dependencies extends Storage {
  agents: Map<string, Agent>;
  hooks: Hooks;
  log: Logger;
  reader: TaskReader;
  notifier: Notifier;
  workspaces: WorkspaceLocks;
  stateDir: string;
  /** Names this process in the claims that it makes. */
  owner: string;
}
