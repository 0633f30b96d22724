import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { mayBeSandboxed, surveyProcesses } from './sandboxed-peers.js';
import { peerOf } from './socket-table.js';

/** Linux also shows this id for every user that a namespace does not map. */
const NOBODY = 65534;

const verdicts = new WeakMap<Socket, Promise<boolean>>();

/** Writing nothing sends nothing, and fails once the connection is reset. */
function isStillConnected(socket: Socket): Promise<boolean> | boolean {
  return socket.writable && new Promise((resolve) => socket.write('', (error) => resolve(!error)));
}

async function judge(socket: Socket): Promise<boolean> {
  // Asked first: a sandbox that has ended by then has closed its sockets.
  const processes = await surveyProcesses();
  const peer = await peerOf(socket);
  if (peer === undefined || peer.uid === NOBODY || peer.uid !== process.geteuid?.()) return false;
  if (mayBeSandboxed(peer, processes)) return false;
  // A reset frees the caller's port, so the socket that was found might be a later one, of another user.
  return isStillConnected(socket);
}

/** Whether the other end of a connection is proven to belong to the OS user of this process, and to no sandboxed agent. It is looked up once. */
export function isSameUser(socket: Socket): Promise<boolean> {
  const verdict = verdicts.get(socket) ?? judge(socket);
  verdicts.set(socket, verdict);
  return verdict;
}

/** Tries it on a connection of its own, since some systems have Linux's tables and leave them empty or unreadable. */
export async function canTellUsers(): Promise<boolean> {
  const server = createServer();
  const sockets: Socket[] = [];
  const keep = (socket: Socket): Socket => {
    sockets.push(socket.on('error', () => undefined));
    return socket;
  };
  try {
    await once(server.on('connection', keep).listen(0, '127.0.0.1'), 'listening');
    const client = keep(connect((server.address() as AddressInfo).port, '127.0.0.1'));
    await Promise.all([once(client, 'connect'), once(server, 'connection')]);
    return await judge(client);
  } catch {
    return false;
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}
