import type { Socket } from 'node:net';
import * as grpc from '@grpc/grpc-js';
import { type Host, publicError } from '../../../core/index.js';
import {
  HTTP_DEFAULTS,
  httpErrors,
  type Identify,
  type Listener,
  Listeners,
  OpenCalls,
} from '../../kits/http/index.js';
import { answer, type GrpcOptions, serverOf } from './grpc.js';
import { listenOnAll } from './listener.js';
import { statusOf } from './status.js';

const CLOSE_GRACE_MS = 1000;

/** An entry, as its gRPC port sees it. */
interface Served extends GrpcOptions {
  identify: Identify;
  /** Whether its connections need no check of their OS user. */
  wantsToken: boolean;
}

interface GrpcPort extends Listener<Served> {
  port: number;
}

const ports = new Listeners<Served, GrpcPort>();

const injectorOf = (server: grpc.Server): grpc.ConnectionInjector =>
  server.createConnectionInjector(grpc.ServerCredentials.createInsecure());

async function openPort(first: Served, host: string, port: number): Promise<GrpcPort> {
  const { log } = first.handler.router;
  const calls = new OpenCalls(first.identify);
  let served = first;
  const servers: grpc.Server[] = [];
  const admitting = ({ maxBodyBytes = HTTP_DEFAULTS.maxBodyBytes }: Served): grpc.ConnectionInjector => {
    const server = serverOf((operation, rpc) => {
      const { identify } = served;
      void answer(operation, rpc, served, (call) => calls.add(call, identify));
    }, maxBodyBytes);
    servers.push(server);
    return injectorOf(server);
  };
  let admitted = admitting(first);
  // A call does not show its socket, so a refused connection gets a server of its own, which says why.
  const refusing = serverOf((_operation, rpc) => rpc.emit('error', statusOf(httpErrors.otherUser())), 0);
  const refused = injectorOf(refusing);

  const sockets = new Set<Socket>();
  const unchecked = new Set<Socket>();
  const accept = async (socket: Socket): Promise<void> => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    unchecked.add(socket.on('error', () => undefined));
    const refusal = await served.http.access
      .checkUser(socket)
      .catch((error: unknown) => publicError(error, log));
    unchecked.delete(socket);
    if (socket.writable) (refusal ? refused : admitted).injectConnection(socket);
  };
  const listening = await listenOnAll(host, port, (socket) => void accept(socket));
  for (const server of listening.servers)
    server.on('error', (err) => log.error({ err }, 'gRPC could not accept a connection'));

  return {
    port: listening.port,
    handOver(next) {
      // A connection's OS user is checked once, and only if no token is asked for.
      if (next.wantsToken !== served.wantsToken) for (const socket of sockets) socket.destroy();
      if (next.maxBodyBytes !== served.maxBodyBytes) admitted = admitting(next);
      served = next;
      calls.recheckWith(next.identify);
    },
    async close() {
      for (const server of listening.servers) server.close();
      for (const socket of unchecked) socket.destroy();
      refusing.forceShutdown();
      const timer = setTimeout(() => servers.forEach((server) => server.forceShutdown()), CLOSE_GRACE_MS);
      await Promise.all(servers.map((server) => new Promise((closed) => server.tryShutdown(closed))));
      clearTimeout(timer);
    },
  };
}

export async function serveGrpc(
  options: GrpcOptions,
  port: number,
  host: Host,
): Promise<{ port: number; close(): Promise<void> }> {
  const { http, agents, host: name = HTTP_DEFAULTS.host } = options;
  const identify: Identify = async (call) => {
    const { caller, agents: own = agents } = await http.access.identifyAgain(call);
    return { caller, agents: own.filter((agent) => agents.includes(agent)) };
  };
  const served = { ...options, identify, wantsToken: http.access.wantsToken };
  const { listener, release } = await ports.take(host, `${name}:${port}`, served, () =>
    openPort(served, name, port),
  );
  return { port: listener.port, close: release };
}
