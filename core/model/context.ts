import type { Part } from './wire.js';

/** Together, these name a context. */
export interface ContextKey {
  caller: string;
  agent: string;
  contextId: string;
}

export function contextKeyOf({ caller, agent, contextId }: ContextKey): ContextKey {
  return { caller, agent, contextId };
}

/** A context as its caller may see it. */
export interface ContextView {
  contextId: string;
  /** The caller's name for the conversation, or else the context's id. */
  label: string;
  /** The messages that it has taken. */
  turns: number;
  lastTaskId: string;
  createdAt: string;
  updatedAt: string;
  closedAt?: string;
}

/** Short values that travel with a request from agent to agent. Each key starts with `a2a_router_`. */
export type Baggage = Record<string, string>;

const MAX_BAGGAGE = 16;

/** The baggage among the keys of a request's metadata. */
export function baggageOf(metadata: Record<string, unknown> = {}): Baggage {
  const isBaggage = (entry: [string, unknown]): entry is [string, string] =>
    /^a2a_router_\w{1,40}$/.test(entry[0]) && typeof entry[1] === 'string' && entry[1].length <= 2048;
  return Object.fromEntries(Object.entries(metadata).filter(isBaggage).slice(0, MAX_BAGGAGE));
}

/** Who gave a message: the task's caller, the router's operator, the clock when a question expired, or an `ask` hook. */
export type Sender = 'caller' | 'operator' | 'expiry' | 'plugin';

/** A durable question of a backend. */
export interface Question {
  id: string;
  /** What the caller was shown. */
  parts: Part[];
  /** What the backend needs to make sense of a late answer. Callers do not see it. */
  saved?: unknown;
  expiresAt?: string;
  /** A reply to it is a private message. */
  isPrivate?: boolean;
}
