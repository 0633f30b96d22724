import type { ActivityUpdate } from '../model/activity.js';
import type { StreamResponse, Task } from '../model/wire.js';
import type {
  ListQuery,
  OperatorAnswer,
  OperatorTask,
  SendParams,
  TaskPage,
  TaskParams,
} from './requests.js';
import type { TaskEvent } from './router.js';

/**
 * A command that a backend or a plugin adds to `a2a-router`. It runs in the process of the command line, where its
 * plugin is neither set up nor started. To reach the running one, offer a call with `host.command`.
 *
 * @example
 * commands: [{
 *   name: 'count',
 *   description: "count an agent's tasks",
 *   arguments: { '<agent>': 'the agent' },
 *   async run({ args: [agent], client, print }) {
 *     const { totalSize } = await (await client()).listTasks({}, agent);
 *     print(`${agent} has ${totalSize} tasks.`);
 *     return { json: { totalSize } };
 *   },
 * }]
 */
export interface Command {
  /** Lower-case letters, digits and `-`. It must not be that of another command. */
  name: string;
  /** Its line in `--help`. */
  description: string;
  /** Each argument with its help, in order: `<required>`, `[optional]`, and last `[many...]`. */
  arguments?: Record<string, string>;
  /** Each option with its help: `--switch`, `--no-switch` or `--name <value>`. All commands have `--json` and `--config`. */
  options?: Record<string, string>;
  /** A `RouterError` that it throws is printed with its code, and the exit status is 2. */
  // eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- so that `run` needs no return
  run(call: CommandCall): Promise<CommandResult | void> | CommandResult | void;
}

/** How a command has ended. */
export interface CommandResult {
  /** What `--json` prints. @default {} */
  json?: object;
  /** @default 0 */
  exitStatus?: number;
}

/** What a command is given. Its functions print control characters as `\u001b` and the like. */
export interface CommandCall {
  args: string[];
  /** The options that were given, in camel case: `--dry-run` is `dryRun`, and `--no-open` makes `open` false. */
  options: Record<string, string | boolean | undefined>;
  /** Whether `--json` was given. */
  json: boolean;
  /** Prints a line on stdout, unless `--json` was given. */
  print: (text: string) => void;
  /** Prints a line on stderr. */
  note: (text: string) => void;
  /** Asks for a yes or a no in a terminal. Elsewhere the answer is no. */
  confirm: (question: string) => Promise<boolean>;
  /** A client of the running router. It throws `ROUTER_NOT_RUNNING` if there is none. */
  client: () => Promise<RouterClient>;
  /** A client of each router that the command covers, running or not: the config's, or with no config both default ones. */
  clients: () => Promise<RouterClient[]>;
  /** The config that `start` would run, if it has a file. It throws `UNTRUSTED_CONFIG` where `start` would. */
  config: () => Promise<CommandConfig | undefined>;
  /** How another program runs this copy of `a2a-router`, the variables with which that finds the same routers, and the config that it then finds. */
  launch: { command: string[]; env: Record<string, string | undefined>; userConfig?: string };
}

/** What a command sees of a config. Its paths are absolute. */
export interface CommandConfig {
  file: string;
  stateDir: string;
  plugins: { name: string; secrets?: string[]; opensPort?: boolean }[];
  /** Each agent's backend and fallback. */
  backends: { name: string; secrets?: string[] }[];
}

/** Calls a router over its private socket, as the owner. `ControlClient` is one. */
export interface RouterClient {
  readonly stateDir: string;
  /** What the router says of itself, or `undefined` if it does not run. */
  info(): Promise<{ pid: number; agents: string[] } | undefined>;
  /** Calls what a plugin has offered with `host.command`. */
  command(name: string, params?: unknown): Promise<unknown>;
  stream(params: SendParams, agent: string): AsyncGenerator<StreamResponse>;
  stream(params: SendParams, agent: string, options: { activities: true }): AsyncGenerator<TaskEvent>;
  subscribe(params: TaskParams): AsyncGenerator<StreamResponse>;
  subscribe(params: TaskParams, options: { activities: true }): AsyncGenerator<TaskEvent>;
  getTask(params: TaskParams): Promise<OperatorTask>;
  listTasks(params: ListQuery, agent?: string): Promise<TaskPage<OperatorTask>>;
  activities(params: TaskParams): Promise<ActivityUpdate[]>;
  answer(params: OperatorAnswer): Promise<Task>;
  cancelTask(params: TaskParams): Promise<Task>;
}
