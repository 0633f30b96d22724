import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { httpErrors, unbracketed } from '../../kits/http/index.js';

/** Listens on every address of `host` that it can, as gRPC's own listener does, which keeps its sockets to itself. */
export async function listenOnAll(
  host: string,
  port: number,
  accept: (socket: Socket) => void,
): Promise<{ port: number; servers: Server[] }> {
  const name = unbracketed(host);
  const servers: Server[] = [];
  let bound = port;
  let failure: unknown;
  const fail = (error: unknown): [] => {
    failure = error;
    return [];
  };
  for (const { address } of await lookup(name, { all: true }).catch(fail)) {
    const server = createServer({ noDelay: true }, accept).listen(bound, address);
    await once(server, 'listening').then(() => {
      const listening = server.address();
      if (listening && typeof listening === 'object') bound = listening.port;
      servers.push(server);
    }, fail);
  }
  if (servers.length > 0) return { port: bound, servers };
  throw httpErrors.cannotListen(`${name.includes(':') ? `[${name}]` : name}:${port}`, failure);
}
