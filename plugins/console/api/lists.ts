import type { State } from './states.js';

export interface Overview {
  agents: string[];
  /** Tasks that wait for an answer. */
  waiting: number;
}

export interface AgentView {
  name: string;
  backend: string;
  description?: string;
  facts: Record<string, string>;
  counts: { state: State; count: number }[];
  newest?: Row;
}

/** Empty if the backend has no check. */
export type Health = { ok: boolean; message: string }[];

export interface Row {
  id: string;
  agent: string;
  caller: string;
  contextId: string;
  state: State;
  time: string;
  /** When a task that waits for a provider's limit goes on. */
  resumeAt?: string;
  /** The beginning of the first message. */
  title: string;
}

export interface RowPage {
  rows: Row[];
  total: number;
  /** Empty on the last page. */
  next: string;
}
