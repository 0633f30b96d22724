import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';

const GONE = 'the caller has gone';
const signals = new WeakMap<Socket, AbortSignal>();

/** Aborted once the connection has closed. Its requests share it, since a signal is slow to make. */
export function signalOf(socket: Socket): AbortSignal {
  if (socket.destroyed) return AbortSignal.abort(GONE);
  const known = signals.get(socket);
  if (known) return known;
  const controller = new AbortController();
  socket.once('close', () => controller.abort(GONE));
  // Each pipelined request listens.
  setMaxListeners(Infinity, controller.signal);
  signals.set(socket, controller.signal);
  return controller.signal;
}
