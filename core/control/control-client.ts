import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { errors, hasCode, RouterError } from '../api/errors.js';
import { linesOf } from './lines.js';
import type { StreamResponse, Task } from '../model/wire.js';
import type {
  ListQuery,
  OperatorAnswer,
  OperatorTask,
  SendParams,
  TaskPage,
  TaskParams,
} from '../api/requests.js';
import type { LiveTask, Reloaded, ReloadOptions } from '../api/reload.js';
import type { TaskEvent } from '../api/router.js';
import type { ActivityUpdate } from '../model/activity.js';
import type { LogEvent } from '../model/log-event.js';
import type { ContextView } from '../model/context.js';
import type { ControlLine, ControlRequest, RouterInfo } from './control-protocol.js';
import { withSocketAddress } from './socket-address.js';

export interface Attachment {
  /** What the service sends. It ends, or throws, when the router goes. */
  messages: AsyncIterable<unknown>;
  send(line: string): void;
  close(): void;
}

/** Calls the router that owns a state folder, as its operator. Without one, calls throw `ROUTER_NOT_RUNNING`. */
export class ControlClient {
  constructor(readonly stateDir: string) {}

  /** What the router says of itself, or `undefined` if none runs. */
  async info(): Promise<RouterInfo | undefined> {
    try {
      return await this.call({ method: 'info' });
    } catch (error) {
      if (hasCode(error, 'ROUTER_NOT_RUNNING')) return undefined;
      throw error;
    }
  }

  /** Resolves once the router has let go of the folder. */
  stop(): Promise<void> {
    return this.call({ method: 'stop' });
  }

  /** `RunningRouter.drain`. It is called off if this process ends first. */
  drain(): AsyncGenerator<LiveTask[]> {
    return this.values({ method: 'drain' });
  }

  reload(options: ReloadOptions = {}): Promise<Reloaded> {
    return this.call({ method: 'reload', params: options });
  }

  /** Stops the router if it runs in the background and nothing but questions is open. Resolves with whether it did. */
  makeWay(): Promise<boolean> {
    return this.call({ method: 'makeWay' });
  }

  stream(params: SendParams, agent: string): AsyncGenerator<StreamResponse>;
  stream(params: SendParams, agent: string, options: { activities: true }): AsyncGenerator<TaskEvent>;
  stream(params: SendParams, agent: string, options?: { activities: true }): AsyncGenerator<TaskEvent> {
    return this.values({ method: 'stream', params, agent, ...options });
  }

  getTask(params: TaskParams): Promise<OperatorTask> {
    return this.call({ method: 'getTask', params });
  }

  titleOf(params: TaskParams): Promise<string> {
    return this.call({ method: 'titleOf', params });
  }

  taskIds(prefix: string): Promise<string[]> {
    return this.call({ method: 'taskIds', params: prefix });
  }

  listTasks(params: ListQuery, agent?: string): Promise<TaskPage<OperatorTask>> {
    return this.call({ method: 'listTasks', params, agent });
  }

  activities(params: TaskParams): Promise<ActivityUpdate[]> {
    return this.call({ method: 'activities', params });
  }

  logOf(params: TaskParams): Promise<LogEvent[]> {
    return this.call({ method: 'logOf', params });
  }

  subscribe(params: TaskParams): AsyncGenerator<StreamResponse>;
  subscribe(params: TaskParams, options: { activities: true }): AsyncGenerator<TaskEvent>;
  subscribe(params: TaskParams, options?: { activities: true }): AsyncGenerator<TaskEvent> {
    return this.values({ method: 'subscribe', params, ...options });
  }

  answer(params: OperatorAnswer): Promise<Task> {
    return this.call({ method: 'answer', params });
  }

  closeContextOf(params: TaskParams): Promise<ContextView> {
    return this.call({ method: 'closeContextOf', params });
  }

  cancelTask(params: TaskParams): Promise<Task> {
    return this.call({ method: 'cancelTask', params });
  }

  prune(before: number): Promise<number> {
    return this.call({ method: 'prune', params: before });
  }

  /** Calls what a plugin has offered with `host.command`. */
  command(name: string, params?: unknown): Promise<unknown> {
    return this.call({ method: 'command', params: { name, params } });
  }

  /** Opens a two-way line to a plugin's service, if the router shares these settings. Without any, every router will do. */
  async attach(service: string, settings?: unknown): Promise<Attachment> {
    const socket = await this.connect();
    const messages = this.values({ method: 'attach', params: { service, settings } }, socket);
    await messages.next();
    return { messages, send: (line) => socket.write(`${line}\n`), close: () => socket.destroy() };
  }

  private async call<T>(request: ControlRequest): Promise<T> {
    let result: T | undefined;
    for await (const value of this.values<T>(request)) result = value;
    return result as T;
  }

  private async *values<T>(request: ControlRequest, connected?: Socket): AsyncGenerator<T> {
    const socket = connected ?? (await this.connect());
    try {
      socket.write(`${JSON.stringify(request)}\n`);
      for await (const text of linesOf(socket)) {
        const line = JSON.parse(text) as ControlLine;
        if ('done' in line) return;
        if ('error' in line) throw new RouterError(line.error.code, line.error.message, line.error);
        yield line.value as T;
      }
    } catch (error) {
      if (error instanceof RouterError) throw error;
    } finally {
      socket.destroy();
    }
    // The connection ended or was reset.
    throw errors.routerGone();
  }

  private async connect(): Promise<Socket> {
    try {
      return await withSocketAddress(this.stateDir, async (address) => {
        const socket = connect(address);
        await once(socket, 'connect');
        return socket;
      });
    } catch (error) {
      const isAbsent = hasCode(error, 'ENOENT') || hasCode(error, 'ECONNREFUSED');
      throw isAbsent ? errors.routerNotRunning(this.stateDir) : errors.stateUnusable(this.stateDir, error);
    }
  }
}
