/** The parts of Codex's app-server protocol that this adapter uses. `codex app-server generate-ts` gives all of it. */

export interface AgentMessage {
  type: 'agentMessage';
  id: string;
  text: string;
  /** It comes from the model, and some give none. */
  phase: 'commentary' | 'final_answer' | null;
  /** `async` marks a remark or a question in passing, after which the turn goes on. */
  delivery?: 'async' | null;
}

/** Codex has more kinds of item; they match no case of a switch and are ignored. */
export type Item =
  | AgentMessage
  | { type: 'userMessage'; id: string; clientId: string | null }
  | { type: 'commandExecution'; id: string; command: string }
  | { type: 'fileChange'; id: string; changes: { path: string; diff: string }[] }
  | { type: 'mcpToolCall'; id: string; server: string; tool: string }
  | { type: 'webSearch'; id: string }
  | { type: 'subAgentActivity'; id: string; kind: string; agentThreadId: string }
  | { type: 'collabAgentToolCall'; id: string; tool: string; receiverThreadIds: string[] };

export interface TurnError {
  message: string;
  codexErrorInfo: string | Record<string, { httpStatusCode?: number | null }> | null;
}

export interface CodexTurn {
  id: string;
  status: 'inProgress' | 'completed' | 'interrupted' | 'failed';
  items: Item[];
  error: TurnError | null;
}

interface InThread {
  threadId: string;
  turnId?: string;
}

export type Notification =
  | { method: 'turn/started' | 'turn/completed'; params: InThread & { turn: CodexTurn } }
  | { method: 'item/started' | 'item/completed'; params: InThread & { item: Item } }
  | { method: 'item/agentMessage/delta'; params: InThread & { itemId: string; delta: string } }
  | { method: 'error'; params: InThread & { error: TurnError; willRetry: boolean } }
  | { method: 'thread/closed'; params: InThread };

export interface ServerRequest {
  id: number | string;
  method: string;
  params?: Partial<InThread>;
}

export interface OpenedThread {
  thread: { id: string };
  sandbox: {
    type: 'readOnly' | 'workspaceWrite' | 'dangerFullAccess' | 'externalSandbox';
    writableRoots?: string[];
  };
  activePermissionProfile?: { id: string } | null;
}

/** The result of each request. */
export interface Results {
  initialize: unknown;
  'config/read': { config: { mcp_servers?: Record<string, unknown> | null } };
  'account/read': { account: unknown; requiresOpenaiAuth: boolean };
  'thread/start': OpenedThread;
  'thread/resume': OpenedThread;
  'thread/unarchive': unknown;
  'thread/unsubscribe': unknown;
  'thread/inject_items': unknown;
  'thread/turns/list': { data: CodexTurn[]; nextCursor: string | null };
  'thread/backgroundTerminals/list': { data: { itemId: string; processId: string }[] };
  'thread/backgroundTerminals/terminate': unknown;
  'turn/start': { turn: CodexTurn };
  'turn/interrupt': unknown;
}
