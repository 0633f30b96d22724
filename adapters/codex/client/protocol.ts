/** The parts of Codex's app-server protocol that this adapter uses. `codex app-server generate-ts` gives all of it. */

export interface AgentMessage {
  type: 'agentMessage';
  id: string;
  text: string;
  /** It comes from the model, and some give none. */
  phase: 'commentary' | 'final_answer' | null;
  /** `async` marks a remark or a question in passing, after which the turn goes on. */
  delivery?: 'async' | null;
  questions?: unknown[] | null;
}

export interface FileChange {
  path: string;
  kind: { type: 'add' | 'delete' | 'update'; move_path?: string | null };
  /** Hunks for an update, and else the file's text. */
  diff: string;
}

export interface ImageGeneration {
  type: 'imageGeneration';
  id: string;
  status: string;
  revisedPrompt?: string | null;
  /** The image in base64. It is empty after a failure, and missing if only the provider keeps the image. */
  result?: string;
}

export type Usage = Record<
  'inputTokens' | 'cachedInputTokens' | 'outputTokens' | 'reasoningOutputTokens' | 'totalTokens',
  number
>;

/** Codex has more kinds of item; they match no case of a switch and are ignored. */
export type Item =
  | AgentMessage
  | ImageGeneration
  | { type: 'userMessage'; id: string; clientId: string | null }
  | {
      type: 'commandExecution';
      id: string;
      command: string;
      status: string;
      exitCode?: number | null;
      aggregatedOutput?: string | null;
    }
  | { type: 'fileChange'; id: string; changes: FileChange[]; status: string }
  | { type: 'mcpToolCall'; id: string; server: string; tool: string; status: string }
  | { type: 'webSearch'; id: string }
  | { type: 'subAgentActivity'; id: string; kind: string; agentThreadId: string }
  | { type: 'collabAgentToolCall'; id: string; tool: string; receiverThreadIds: string[] };

export interface PlanStep {
  step: string;
  status: string;
}

export interface TurnError {
  message: string;
  codexErrorInfo: string | Record<string, { httpStatusCode?: number | null }> | null;
}

export interface CodexTurn {
  id: string;
  status: 'inProgress' | 'completed' | 'interrupted' | 'failed';
  items: Item[];
  error: TurnError | null;
  /** In seconds since 1970. */
  startedAt: number | null;
  completedAt?: number | null;
}

export interface RateLimitWindow {
  usedPercent: number;
  windowDurationMins: number | null;
  /** In seconds since 1970. */
  resetsAt: number | null;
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
  | { method: 'turn/diff/updated'; params: InThread & { diff: string } }
  | { method: 'turn/plan/updated'; params: InThread & { plan: PlanStep[] } }
  | { method: 'thread/tokenUsage/updated'; params: InThread & { tokenUsage: { total: Usage; last: Usage } } }
  | { method: 'serverRequest/resolved'; params: InThread & { requestId: ServerRequest['id'] } }
  | { method: 'thread/closed'; params: InThread }
  /** The router's own remark, put among Codex's notifications to keep its place in their order. */
  | { method: 'router/note'; params: InThread & { text: string } };

export interface ServerRequest {
  id: number | string;
  method: string;
  params: Partial<InThread> & { itemId?: string } & Record<string, unknown>;
}

export interface OpenedThread {
  thread: { id: string };
  sandbox: {
    type: 'readOnly' | 'workspaceWrite' | 'dangerFullAccess' | 'externalSandbox';
    writableRoots?: string[];
    networkAccess?: unknown;
    excludeSlashTmp?: boolean;
    excludeTmpdirEnvVar?: boolean;
  };
  model: string;
  reasoningEffort: string | null;
  activePermissionProfile?: { id: string } | null;
}

/** The result of each request. */
export interface Results {
  initialize: unknown;
  'config/read': {
    config: {
      mcp_servers?: Record<string, unknown> | null;
      tools?: { update_plan?: { enabled?: boolean } | null } | null;
    };
  };
  'model/list': {
    data: {
      model: string;
      defaultReasoningEffort: string;
      supportedReasoningEfforts: { reasoningEffort: string }[];
    }[];
    nextCursor: string | null;
  };
  'turn/steer': unknown;
  'account/read': { account: unknown; requiresOpenaiAuth: boolean };
  'account/rateLimits/read': {
    rateLimits: { primary: RateLimitWindow | null; secondary: RateLimitWindow | null };
    ordinaryUsageAllowed?: boolean | null;
  };
  'thread/start': OpenedThread;
  'thread/resume': OpenedThread;
  'thread/unarchive': unknown;
  'thread/unsubscribe': { status: 'unsubscribed' | 'notSubscribed' | 'notLoaded' };
  'thread/settings/update': unknown;
  'thread/inject_items': unknown;
  'thread/turns/list': { data: CodexTurn[]; nextCursor: string | null };
  'thread/backgroundTerminals/list': { data: { processId: string; itemId: string }[] };
  'thread/backgroundTerminals/terminate': unknown;
  'turn/start': { turn: CodexTurn };
  'turn/interrupt': unknown;
}
