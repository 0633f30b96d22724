import { once } from 'node:events';
import { chmod, rm } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { Logger } from 'pino';
import { errors, publicError } from '../api/errors.js';
import { linesOf } from './lines.js';
import type { ControlLine, ControlRequest } from './control-protocol.js';
import { socketIn, withSocketAddress } from './socket-address.js';

/** How long a client has to take its last lines once the router stops. */
const FAREWELL_MS = 2000;

export interface ControlConnection {
  /** Aborted when the client has gone. */
  signal: AbortSignal;
  /** Takes the lines that the client sends after its request. */
  onLine?: (line: string) => void;
}

export type ControlMethod = (
  request: ControlRequest,
  connection: ControlConnection,
) => Promise<unknown> | AsyncIterable<unknown>;

async function* answer(
  methods: Promise<Map<string, ControlMethod>>,
  request: string,
  connection: ControlConnection,
  log: Logger,
): AsyncGenerator<string> {
  const line = (content: ControlLine): string => `${JSON.stringify(content)}\n`;
  try {
    const parsed = JSON.parse(request) as ControlRequest;
    const result = (await methods).get(parsed.method)?.(parsed, connection);
    if (!result)
      throw errors.invalidParams({ path: 'method', message: 'is not known to this router. Restart it.' });
    for await (const value of result instanceof Promise ? [result] : result) yield line({ value });
    yield line({ done: true });
  } catch (error) {
    if (connection.signal.aborted) return;
    const { code, message, retryable } = publicError(error, log);
    yield line({ error: { code, message, retryable } });
  }
}

async function converse(
  socket: Socket,
  methods: Promise<Map<string, ControlMethod>>,
  log: Logger,
): Promise<void> {
  const gone = new AbortController();
  socket.on('close', () => gone.abort());
  const connection: ControlConnection = { signal: gone.signal };
  let answering: Promise<void> | undefined;
  for await (const line of linesOf(socket)) {
    if (answering) connection.onLine?.(line);
    else
      answering = pipeline(answer(methods, line, connection, log), socket).catch(() => void socket.destroy());
  }
}

/** Listens on the private socket of a folder that the caller owns. Calls wait for `methods`. Returns the way to stop. */
export async function serveControl(
  stateDir: string,
  methods: Promise<Map<string, ControlMethod>>,
  log: Logger,
): Promise<() => Promise<void>> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
    converse(socket, methods, log).catch(() => socket.destroy());
  });

  await rm(socketIn(stateDir), { force: true });
  await withSocketAddress(stateDir, (address) => once(server.listen(address), 'listening'));
  if (process.platform !== 'win32') await chmod(socketIn(stateDir), 0o600);

  return async () => {
    server.close();
    await rm(socketIn(stateDir), { force: true });
    for (const socket of sockets) socket.setTimeout(FAREWELL_MS, () => socket.destroy());
  };
}
