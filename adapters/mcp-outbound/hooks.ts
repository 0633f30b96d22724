import { AsyncSeriesHook } from 'tapable';
import { isRecord, type Metadata, type Router, type Task } from '../../core/index.js';

/** Where an MCP call came from. A task that it makes keeps this in its metadata, as `mcp`. */
export interface McpSource {
  transport: 'stdio' | 'http';
  /** The calling Codex thread. */
  threadId?: string;
  /** That thread is itself running a router's task. */
  served: boolean;
}

/** A tool's reply, before it is sent. */
export interface ToolReply {
  readonly caller: string;
  readonly source: McpSource;
  /** The task whose result the reply shows, if any. */
  readonly shown: Task | undefined;
  /** Plugins may add fields. */
  readonly result: Metadata;
}

export function mcpSourceOf({ mcp }: Metadata): McpSource | undefined {
  return isRecord(mcp) ? (mcp as unknown as McpSource) : undefined;
}

const replyHooks = new WeakMap<Router, AsyncSeriesHook<[ToolReply]>>();

/** Runs before each reply of this router's MCP tools. A throw is logged. */
export function toolReplyHook(router: Router): AsyncSeriesHook<[ToolReply]> {
  const hook = replyHooks.get(router) ?? new AsyncSeriesHook<[ToolReply]>(['reply']);
  replyHooks.set(router, hook);
  return hook;
}
