import * as sdk from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import {
  Client as Channel,
  credentials,
  Metadata,
  type MethodDefinition,
  type ServiceError,
} from '@grpc/grpc-js';
import { type Exchange, Failure } from '../check.js';
import { type CallOptions, type Client, type Endpoint, headerLines, headersFor } from './client.js';
import { wireErrorOf } from './grpc-status.js';
import type { JsonObject } from './json.js';
import type { Outcome } from './outcome.js';
import { type Frame, Stream } from './stream.js';

type Codecs = [request: { fromJSON(json: unknown): unknown }, response: { toJSON(value: never): unknown }];

const CODECS: Record<string, Codecs> = {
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
  DeleteTaskPushNotificationConfig: [sdk.DeleteTaskPushNotificationConfigRequest, { toJSON: () => ({}) }],
  GetExtendedAgentCard: [sdk.GetExtendedAgentCardRequest, sdk.AgentCard],
};

const METHODS = Object.values(A2AService) as unknown as MethodDefinition<unknown, unknown>[];

function prepare(endpoint: Endpoint, operation: string, params: JsonObject, options?: CallOptions) {
  const path = `/lf.a2a.v1.A2AService/${operation}`;
  const method = METHODS.find((candidate) => candidate.path === path);
  const codecs = CODECS[operation];
  if (!method || !codecs) throw new Error(`${operation} is no gRPC method.`);

  const json = { tenant: endpoint.tenant, ...params };
  const headers = headersFor(endpoint, options);
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  const request = [`gRPC ${endpoint.url}${path}`, ...headerLines(headers), JSON.stringify(json)].join('\n');
  const encode = (value: unknown): Buffer => method.requestSerialize(codecs[0].fromJSON(value));
  const decode = (bytes: Buffer): unknown => codecs[1].toJSON(method.responseDeserialize(bytes) as never);
  return { exchange: { request, reply: '' }, call: [path, encode, decode, json, metadata] as const };
}

function noted(exchange: Exchange, result: unknown, failure?: ServiceError | null): Outcome {
  const error = failure ? wireErrorOf(failure) : undefined;
  exchange.reply += `${JSON.stringify(failure ? { ...error, message: failure.details } : result)}\n`;
  return error ? { error } : { result };
}

async function* framesOf(events: AsyncIterable<unknown>, exchange: Exchange): AsyncGenerator<Frame> {
  try {
    for await (const event of events) yield noted(exchange, event);
  } catch (error) {
    yield noted(exchange, undefined, error as ServiceError);
  }
}

/** The SDK serves as the protobuf codec and as nothing else. */
export function grpcClient(endpoint: Endpoint, secure: boolean): Client {
  const { url, timeoutMs } = endpoint;
  const channel = new Channel(`dns:${url}`, secure ? credentials.createSsl() : credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
    'grpc.service_config_disable_resolution': 1,
    'grpc.max_receive_message_length': 64 * 1024 * 1024,
  });
  return {
    binding: 'GRPC',
    endpoint,
    call(...given) {
      const { exchange, call } = prepare(endpoint, ...given);
      return new Promise((resolve, reject) => {
        let headers = {};
        channel
          .makeUnaryRequest(...call, { deadline: Date.now() + timeoutMs }, (failure, result) => {
            const outcome = noted(exchange, result, failure);
            const unheard = ['UNAVAILABLE', 'DEADLINE_EXCEEDED'].includes(String(outcome.error?.code));
            if (unheard) reject(new Failure('a reply', [{ exchange }]));
            else resolve({ exchange, headers, ...outcome });
          })
          .on('metadata', (metadata: Metadata) => (headers = metadata.getMap()));
      });
    },
    stream(...given) {
      const { exchange, call } = prepare(endpoint, ...given);
      // Without a listener, an error on a stream that nobody reads would end the process.
      const events = channel.makeServerStreamRequest(...call).on('error', () => undefined);
      const frames = framesOf(events, exchange);
      return Promise.resolve(
        new Stream({ exchange, frames, headers: {}, timeoutMs, close: () => events.cancel() }),
      );
    },
    close: () => channel.close(),
  };
}
