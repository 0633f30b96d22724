import { AsyncSeriesHook } from 'tapable';
import { isRecord, type Metadata, type Router, type Task } from '../../core/index.js';
import { handleOf, type JobState, jobStateOf } from './job.js';
import { factsOf } from './task-facts.js';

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
  /** The task whose result the reply shows, if any. Its artifacts and its status message may be left out. */
  readonly shown: Task | undefined;
  /** Plugins may add fields. */
  readonly result: Metadata;
}

/** What `mcp-outbound` offers other plugins, as `host.services.get('mcp')`. */
export interface McpService {
  /** Runs before each reply of a tool. A throw is logged. */
  readonly reply: AsyncSeriesHook<[ToolReply]>;
  /** Where the newest message came from, if it came over MCP. It takes the metadata of a task or of a request. */
  sourceOf(metadata: Metadata): McpSource | undefined;
  /** The `bridge_task_id` of a task. */
  handleOf(taskId: string): string;
  /** The `state` that the tools give a task. */
  jobStateOf(task: Task): JobState;
}

declare module '../../core/index.js' {
  interface Services {
    mcp: McpService;
  }
}

function sourceOf({ mcp }: Metadata): McpSource | undefined {
  if (!isRecord(mcp)) return undefined;
  return {
    transport: mcp.transport === 'stdio' ? 'stdio' : 'http',
    threadId: typeof mcp.threadId === 'string' ? mcp.threadId : undefined,
    served: mcp.served === true,
  };
}

export function createService(router: Router): McpService {
  return {
    reply: new AsyncSeriesHook(['reply']),
    sourceOf,
    handleOf,
    jobStateOf(task) {
      const { agent = '' } = factsOf(task);
      return jobStateOf(task, router.agents.includes(agent) ? router.describe(agent) : {});
    },
  };
}
