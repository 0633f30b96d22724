import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import * as grpc from '@grpc/grpc-js';
import {
  errorForCaller,
  type HttpEntry,
  httpErrors,
  type HttpOptions,
  type OpenCall,
  RequestMemory,
  traceIn,
} from '../../kits/http/index.js';
import { inboundErrors } from '../errors.js';
import { statusOf } from './status.js';
import {
  type Call,
  extensionsIn,
  type Handler,
  type Operation,
  OPERATIONS,
  type Params,
  versionIn,
} from '../handler/handler.js';
import { decodeRequest, definitionOf, encodeResponse } from './codec.js';

type Rpc = grpc.ServerDuplexStream<Buffer, Buffer>;
type Track = (call: Omit<OpenCall, 'close'>) => void;

export interface GrpcOptions extends Pick<HttpOptions, 'host' | 'maxBodyBytes'> {
  handler: Handler;
  http: HttpEntry;
  /** A request's `tenant` names one of these, and by default the first. */
  agents: string[];
}

/**
 * Each method is served as a two-way stream of bytes, which is the same on the wire. So a caller is known before its
 * message is read, the message is decoded within limits, and an answer that cannot be encoded is logged.
 */
export function serverOf(serve: (operation: Operation, rpc: Rpc) => void, maxBodyBytes: number): grpc.Server {
  const server = new grpc.Server({ 'grpc.max_receive_message_length': maxBodyBytes });
  const asIs = (bytes: Buffer): Buffer => bytes;
  for (const operation of OPERATIONS)
    server.register(definitionOf(operation).path, (rpc: Rpc) => serve(operation, rpc), asIs, asIs, 'bidi');
  return server;
}

async function paramsOf(operation: Operation, rpc: Rpc, signal: AbortSignal): Promise<Params> {
  const bytes = await new Promise<Buffer | undefined>((resolve) => {
    rpc
      .once('data', resolve)
      .once('end', resolve)
      .once('cancelled', () => resolve(undefined));
    if (signal.aborted) resolve(undefined);
  });
  signal.throwIfAborted();
  if (!bytes) throw inboundErrors.badProtobuf();
  return decodeRequest(
    operation,
    bytes,
    new RequestMemory((release) => signal.addEventListener('abort', release)),
  );
}

async function begin(
  operation: Operation,
  rpc: Rpc,
  signal: AbortSignal,
  options: GrpcOptions,
  track: Track,
) {
  const { handler, http, agents } = options;
  const headers = { ...rpc.metadata.getMap(), host: rpc.getHost() } as IncomingHttpHeaders;
  http.access.checkOrigin(headers);
  const identity = await http.access.identify(headers, rpc.getPeer().replace(/:\d+$/, ''));
  const params = await paramsOf(operation, rpc, signal);
  const agent = typeof params.tenant === 'string' ? params.tenant : (agents[0] ?? '');
  http.access.checkAgent(identity, agent);
  if (!agents.includes(agent)) throw inboundErrors.unknownTenant();
  const { caller } = identity;
  track({
    entry: http.name,
    headers,
    identity: { caller, agents: [agent] },
    hadToken: http.access.wantsToken,
  });
  if (versionIn(headers['a2a-version']) === '0.3') throw inboundErrors.versionNotSupported();

  // An extended card names the HTTP interfaces too, which are on another port of the same host.
  const host = rpc.getHost().replace(/(:\d+)?$/, `:${new URL(http.url ?? '').port}`);
  const extensions = extensionsIn(rpc.metadata.get('a2a-extensions').map(String));
  const call: Call = {
    agent,
    host,
    path: `/agents/${agent}`,
    caller,
    version: '1.0',
    extensions,
    trace: traceIn(headers),
    signal,
  };
  const activated = new grpc.Metadata();
  if (extensions.length > 0)
    for (const uri of await handler.activated(call)) activated.add('a2a-extensions', uri);
  rpc.sendMetadata(activated);
  return { outcome: handler[operation](params, call) };
}

/** `note` takes a call that has been let in, and returns what to call when it has ended. */
export async function answer(
  operation: Operation,
  rpc: Rpc,
  options: GrpcOptions,
  note: (call: OpenCall) => () => void,
): Promise<void> {
  const over = new AbortController();
  const { signal } = over;
  // It comes at the end of every call.
  rpc.once('cancelled', () => over.abort('the caller has gone'));
  const encode = (json: unknown): Buffer => encodeResponse(operation, json);
  const close = (): void => {
    over.abort('the caller has lost its right');
    rpc.emit('error', statusOf(httpErrors.unauthenticated()));
  };
  let ended: (() => void) | undefined;
  try {
    const { outcome } = await begin(
      operation,
      rpc,
      signal,
      options,
      (call) => (ended = note({ ...call, close })),
    );
    if (outcome instanceof Promise) rpc.write(encode(await outcome));
    else {
      // The router holds a snapshot until the next event is asked for, so a slow caller is not waited for there.
      for await (const event of outcome)
        if (!rpc.write(encode(event)) && !('task' in event)) await once(rpc, 'drain', { signal });
    }
    rpc.end();
  } catch (thrown) {
    const error = errorForCaller(thrown, signal, options.handler.router.log);
    if (error) rpc.emit('error', statusOf(error));
  } finally {
    ended?.();
  }
}
