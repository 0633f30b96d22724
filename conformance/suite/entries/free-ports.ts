import { AsyncLocalStorage } from 'node:async_hooks';
import { Server } from 'node:net';
import { isRecord } from '../../../core/index.js';

export const LOOPBACK = '127.0.0.1';

/** The servers of the plugin whose code is running. */
const opened = new AsyncLocalStorage<Set<Server>>();
let users = 0;
let listen: unknown;

export function portOf(server: Server): number | undefined {
  const address = server.address();
  return typeof address === 'object' ? address?.port : undefined;
}

/** The TCP port in the arguments of `listen`. A path or a handle has none. */
function portIn([first]: unknown[]): number | undefined {
  if (first === undefined || typeof first === 'function') return 0;
  const port = Number(isRecord(first) ? first.port : first);
  return Number.isInteger(port) ? port : undefined;
}

function listenOnFreePort(this: Server, ...given: unknown[]): unknown {
  const [servers, port] = [opened.getStore(), portIn(given)];
  let args = given;
  if (servers && port !== undefined) {
    // A server for `localhost` opens the port that it has got on its other addresses too.
    const isFree = [...servers].some((server) => portOf(server) === port);
    const options = { ...(isRecord(given[0]) && given[0]), host: LOOPBACK, port: 0 };
    if (!isFree) args = [options, ...given.filter((arg) => typeof arg === 'function')];
    servers.add(this);
  }
  return typeof listen === 'function' && Reflect.apply(listen, this, args);
}

/**
 * Runs `work`, and gives each server that it opens a free loopback port in place of the one that it asks for. A plugin
 * has its port inside it by the time the suite sees it, so `listen` is the one place where that can be changed. Other
 * code of this process is not affected.
 */
export async function onFreePorts<T>(servers: Set<Server>, work: () => Promise<T> | T): Promise<T> {
  if (users++ === 0) {
    listen = Reflect.get(Server.prototype, 'listen');
    Reflect.set(Server.prototype, 'listen', listenOnFreePort);
  }
  try {
    return await opened.run(servers, work);
  } finally {
    if (--users === 0) {
      Reflect.set(Server.prototype, 'listen', listen);
      opened.disable();
    }
  }
}
