import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import * as sdk from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import * as grpc from '@grpc/grpc-js';
import { type StreamResponse, traceIn, unbracketed } from '../../core/index.js';
import { inboundErrors } from './errors.js';
import { statusOf } from './grpc-status.js';
import {
  type Call,
  extensionsIn,
  type Handler,
  type Operation,
  OPERATIONS,
  type Params,
  versionIn,
} from './handler.js';
import type { HttpEntry } from './http-entry.js';
import { checkDepth } from './json-body.js';
import { withNullData } from './null-data.js';
import { SMALL_BYTES, takeRoom } from './request-room.js';

const FAREWELL_MS = 1000;

interface Codec {
  fromJSON(json: unknown): unknown;
  toJSON(message: never): unknown;
}

/**
 * The SDK gives the service's definition and its codecs. Its own service code is not used: that writes a stream without
 * back-pressure, does not notice a caller leaving, and sends the text of any exception.
 */
const CODECS: Record<Operation, [request: Codec, response: Codec | undefined]> = {
  SendMessage: [sdk.SendMessageRequest, sdk.SendMessageResponse],
  SendStreamingMessage: [sdk.SendMessageRequest, sdk.StreamResponse],
  GetTask: [sdk.GetTaskRequest, sdk.Task],
  ListTasks: [sdk.ListTasksRequest, sdk.ListTasksResponse],
  CancelTask: [sdk.CancelTaskRequest, sdk.Task],
  SubscribeToTask: [sdk.SubscribeToTaskRequest, sdk.StreamResponse],
  CreateTaskPushNotificationConfig: [sdk.TaskPushNotificationConfig, sdk.TaskPushNotificationConfig],
  GetTaskPushNotificationConfig: [sdk.GetTaskPushNotificationConfigRequest, sdk.TaskPushNotificationConfig],
  ListTaskPushNotificationConfigs: [
    sdk.ListTaskPushNotificationConfigsRequest,
    sdk.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [sdk.DeleteTaskPushNotificationConfigRequest, undefined],
  GetExtendedAgentCard: [sdk.GetExtendedAgentCardRequest, sdk.AgentCard],
};

type Unary = grpc.ServerUnaryCall<unknown, unknown>;
type Streaming = grpc.ServerWritableStream<unknown, unknown>;

export interface GrpcSetting {
  handler: Handler;
  http: HttpEntry;
  /** A request's `tenant` names one of these, and by default the first. */
  agents: string[];
}

async function begin(operation: Operation, rpc: Unary | Streaming, { handler, http, agents }: GrpcSetting) {
  const gone = new AbortController();
  rpc.once('cancelled', () => gone.abort('the caller has gone'));
  const headers = { ...rpc.metadata.getMap(), host: rpc.getHost() } as IncomingHttpHeaders;
  const params = CODECS[operation][0].toJSON(rpc.request as never) as Params;
  const agent = typeof params.tenant === 'string' ? params.tenant : (agents[0] ?? '');
  http.checkPlace(headers);
  const { caller } = await http.identify(headers, agent);
  if (!agents.includes(agent)) throw inboundErrors.unknownTenant();
  if (versionIn(headers['a2a-version']) === '0.3') throw inboundErrors.versionNotSupported();
  const json = JSON.stringify(params);
  checkDepth(json);
  // `cancelled` comes at the end of every call.
  if (json.length > SMALL_BYTES && !rpc.cancelled) rpc.once('cancelled', takeRoom(json.length));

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
    signal: gone.signal,
  };
  const activated = new grpc.Metadata();
  for (const uri of await handler.activated(call)) activated.add('a2a-extensions', uri);
  rpc.sendMetadata(activated);
  return { outcome: handler[operation](params, call), signal: gone.signal };
}

function methodFor(operation: Operation, setting: GrpcSetting): grpc.UntypedHandleCall {
  const { log } = setting.handler.router;
  const encode = (json: unknown): unknown => withNullData(CODECS[operation][1]?.fromJSON(json) ?? {});
  if (CODECS[operation][1] !== sdk.StreamResponse) {
    return (rpc: Unary, done: grpc.sendUnaryData<unknown>) => {
      begin(operation, rpc, setting)
        .then(async ({ outcome }) => done(null, encode(await (outcome as Promise<unknown>))))
        .catch((error: unknown) => rpc.cancelled || done(statusOf(error, log)));
    };
  }
  const stream = async (rpc: Streaming): Promise<void> => {
    const { outcome, signal } = await begin(operation, rpc, setting);
    for await (const event of outcome as AsyncGenerator<StreamResponse>) {
      if (!rpc.write(encode(event))) await once(rpc, 'drain', { signal });
    }
    rpc.end();
  };
  return (rpc: Streaming) =>
    void stream(rpc).catch((error: unknown) => rpc.cancelled || rpc.emit('error', statusOf(error, log)));
}

export async function serveGrpc(
  setting: GrpcSetting,
  port: number,
): Promise<{ port: number; close(): Promise<void> }> {
  const { host, maxBodyBytes } = setting.http;
  const server = new grpc.Server({ 'grpc.max_receive_message_length': maxBodyBytes });
  const methods = OPERATIONS.map(
    (operation) =>
      [operation.replace(/^./, (first) => first.toLowerCase()), methodFor(operation, setting)] as const,
  );
  server.addService(A2AService, Object.fromEntries(methods));

  const address = `${unbracketed(host).includes(':') ? `[${unbracketed(host)}]` : host}:${port}`;
  const bound = await new Promise<number>((resolve, reject) => {
    server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error, found) =>
      error ? reject(inboundErrors.cannotListen(address, error)) : resolve(found),
    );
  });
  return {
    port: bound,
    async close() {
      const timer = setTimeout(() => server.forceShutdown(), FAREWELL_MS);
      await new Promise((closed) => server.tryShutdown(closed));
      clearTimeout(timer);
    },
  };
}
