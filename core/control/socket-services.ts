import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { errors } from '../api/errors.js';
import type { OperatorCommand, SocketService } from '../api/host.js';
import type { ControlConnection } from './control-server.js';

export interface AttachParams {
  service: string;
  settings?: unknown;
}

/** Writes a message, and resolves once there is room for more, or the client has gone. */
function senderTo(output: PassThrough, signal: AbortSignal): (message: unknown) => Promise<void> {
  let drained: Promise<unknown> | undefined;
  const forget = (): void => (drained = undefined);
  return async (message) => {
    if (output.writable && !output.write(message))
      await (drained ??= once(output, 'drain', { signal }).then(forget, forget));
  };
}

/** What plugins offer on the private socket: commands, and two-way lines. */
export class SocketServices {
  private readonly services = new Map<string, SocketService>();
  /** The attached clients, each with the name of its service. */
  private readonly outputs: Map<PassThrough, string>;
  private closed = false;
  private readonly commands = new Map<string, OperatorCommand>();

  constructor(
    private readonly stateDir: string,
    private readonly shares: (settings: unknown) => boolean,
    /** Those of the config before a reload, whose clients stay attached. */
    before?: SocketServices,
  ) {
    this.outputs = before?.outputs ?? new Map<PassThrough, string>();
  }

  get count(): number {
    return this.outputs.size;
  }

  serve(name: string, service: SocketService): void {
    if (this.services.has(name))
      throw new Error(`Another plugin serves "${name}" already. List all agents in one.`);
    this.services.set(name, service);
  }

  command(name: string, command: OperatorCommand): void {
    if (this.commands.has(name)) throw new Error(`Another plugin has the command "${name}" already.`);
    this.commands.set(name, command);
  }

  async call({ name, params }: { name: string; params: unknown }): Promise<unknown> {
    const command = this.commands.get(name);
    if (!command) throw errors.commandNotFound(name);
    return command(params);
  }

  async *attach({ service: name, settings }: AttachParams, connection: ControlConnection): AsyncGenerator {
    if (this.closed) throw errors.routerStopping();
    if (settings !== undefined && !this.shares(settings))
      throw errors.settingsDiffer(this.stateDir, process.pid);
    const service = this.services.get(name);
    if (!service) throw errors.serviceNotFound(name);

    const output = new PassThrough({ objectMode: true });
    this.outputs.set(output, name);
    connection.signal.addEventListener('abort', () => output.end());
    try {
      connection.onLine = await service(senderTo(output, connection.signal), connection.signal);
      yield 'attached';
      yield* output;
    } finally {
      this.outputs.delete(output);
    }
  }

  /** Ends the lines to services that a reload has removed. */
  detachUnserved(): void {
    for (const [output, name] of this.outputs) if (!this.services.has(name)) output.end();
  }

  close(): void {
    this.closed = true;
    for (const output of this.outputs.keys()) output.end();
  }
}
