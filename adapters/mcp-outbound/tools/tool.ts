import { isDeepStrictEqual } from 'node:util';
import type { TObject, TProperties } from 'typebox';
import {
  assertMatches,
  type BackendDescription,
  type Baggage,
  type TraceContext,
  errors,
  type Host,
  type Metadata,
  type Records,
  type Router,
  type Static,
  type Task,
  Type,
} from '../../../core/index.js';
import { toolErrors } from '../errors.js';
import type { Purposes } from '../purposes.js';
import type { ResultCache } from '../result-cache.js';
import type { McpService, McpSource } from '../service.js';
import { type Excerpt, Failure, type Job, jobOf, taskIdOf, type View } from '../job.js';
import type { Options } from '../options.js';
import { factsOf } from '../task-facts.js';

/** What the tools of one router share. */
export interface Shared {
  router: Router;
  host: Host;
  options: Options;
  service: McpService;
  /** The router's task ids by the peers' own, acknowledged results, and marks of the tasks in `results`. */
  records: Records<string>;
  excerpts: Records<Excerpt>;
  results: ResultCache;
  purposes: Purposes;
}

export const remoteKey = (caller: string, agent: string, peerTaskId: string): string =>
  JSON.stringify(['task', caller, agent, peerTaskId]);

/** One call of a tool of one agent. */
export class Call {
  /** The task whose result the reply shows. */
  shown: Task | undefined;

  constructor(
    readonly shared: Shared,
    readonly scope: { agent: string; caller: string },
    readonly request: {
      source: McpSource;
      /** Where the client works, if it is on this machine. */
      folder: string | undefined;
      baggage: Baggage;
      trace: TraceContext;
      signal: AbortSignal;
      progress: (message: string) => void;
    },
  ) {}

  get backend(): BackendDescription & { name: string } {
    return this.shared.router.describe(this.scope.agent);
  }

  /** The task with this handle, or with this id at the peer. */
  async task(handle: string, { includeArtifacts = true } = {}): Promise<Task> {
    const { router, records } = this.shared;
    const byPeerId = await records.get(remoteKey(this.scope.caller, this.scope.agent, handle));
    const task = await router.getTask(
      { id: byPeerId ?? taskIdOf(handle), historyLength: 0, includeArtifacts },
      this.scope,
    );
    if (byPeerId && factsOf(task).peerTaskId !== handle) throw errors.taskNotFound();
    return task;
  }

  async viewOf({ contextId }: Task): Promise<View> {
    const { label } = await this.shared.router.contexts.get(contextId, this.scope);
    return { conversationKey: label, backend: this.backend };
  }

  async job(task: Task, bytes?: number): Promise<Job> {
    return jobOf(task, { ...(await this.viewOf(task)), bytes });
  }

  /** The job, as the subject of the reply. */
  show(task: Task): Promise<Job> {
    this.shown = task;
    return this.job(task);
  }

  /** Gives `work` this long, reporting progress meanwhile. When the time is up, the task is as it then stands. */
  async within(seconds: number, id: string, work: (signal: AbortSignal) => Promise<Task>): Promise<Task> {
    const read = (): Promise<Task> => this.shared.router.getTask({ id, historyLength: 0 }, this.scope);
    const expiry = new AbortController();
    const timer = setTimeout(() => expiry.abort(), seconds * 1000);
    const report = (): void => this.request.progress(`Waiting for ${this.scope.agent}.`);
    const ticker = setInterval(report, PROGRESS_MS);
    report();
    try {
      return await work(AbortSignal.any([expiry.signal, this.request.signal]));
    } catch (error) {
      if (error !== expiry.signal.reason) throw error;
      return await read();
    } finally {
      clearTimeout(timer);
      clearInterval(ticker);
    }
  }

  wait(seconds: number, id: string): Promise<Task> {
    return this.within(seconds, id, (signal) =>
      this.shared.router.waitForTask({ id, historyLength: 0 }, { ...this.scope, signal }),
    );
  }
}

const PROGRESS_MS = 5000;

interface ToolDefinition<Input extends TProperties> {
  /** The tool is called `<agent>_<suffix>`. */
  suffix: string;
  describe: (agent: string, purpose: string | undefined, repositories: string[] | undefined) => string;
  hints: { readOnlyHint: boolean; destructiveHint: boolean; idempotentHint: boolean; openWorldHint: boolean };
  input: Input;
  output: TProperties;
  run: (input: Static<TObject<Input>>, call: Call) => Promise<Metadata>;
}

export interface Tool extends Pick<ToolDefinition<TProperties>, 'suffix' | 'describe' | 'hints'> {
  inputSchema: TObject;
  outputSchema: object;
  /** Refuses arguments that do not fit `inputSchema`. */
  run(given: Metadata, call: Call): Promise<Metadata>;
}

export function defineTool<Input extends TProperties>({
  input,
  output,
  run,
  ...rest
}: ToolDefinition<Input>): Tool {
  const inputSchema = Type.Object(input, { additionalProperties: false });
  return {
    ...rest,
    inputSchema,
    outputSchema: outputSchemaOf(output),
    async run(given, call) {
      assertMatches(inputSchema, given, toolErrors.badArgument);
      return run(given, call);
    },
  };
}

/** A refusal has the same schema as a result, so only `ok` is required. */
function outputSchemaOf(output: TProperties): object {
  const properties = {
    ...output,
    ok: Type.Boolean(),
    error: Type.Union([Failure, Type.Null()]),
    retryable: Type.Boolean(),
  };
  return { type: 'object', properties, required: ['ok'] };
}

export const text = (description: string, maxLength = 256) =>
  Type.Optional(Type.String({ minLength: 1, maxLength, description }));

export const timeout = (fallback: number | undefined, maximum: number) =>
  Type.Optional(
    Type.Number({
      minimum: 1,
      maximum,
      default: fallback,
      description: 'Seconds to wait. The job goes on afterwards.',
    }),
  );

export const TaskId = Type.String({
  minLength: 1,
  maxLength: 256,
  description: "The job's bridge_task_id or a2a_task_id.",
});
export const Limit = Type.Optional(Type.Integer({ minimum: 1, maximum: 100, default: 20 }));

const Label = Type.Optional(Type.String({ maxLength: 256 }));
export const Origin = Type.Optional(
  Type.Object(
    { conversation_id: Label, question_id: Label, parent_job_id: Label },
    {
      additionalProperties: false,
      description: 'Your own labels for the job. They are echoed, and fixed for its life.',
    },
  ),
);

export function assertOrigin(task: Task, expected: object | undefined): void {
  if (expected && !isDeepStrictEqual({ ...expected }, factsOf(task).origin))
    throw toolErrors.originMismatch();
}
