import * as sdk from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import type * as grpc from '@grpc/grpc-js';
import { isRecord } from '../../../core/index.js';
import type { RequestMemory } from '../../kits/http/index.js';
import type { Operation, Params } from '../handler/handler.js';
import { encodeWithProto, exactTimestampAfter, withNullData } from './losses.js';
import { readProtobuf } from './protobuf-body.js';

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

export function definitionOf(operation: Operation): grpc.MethodDefinition<unknown, unknown> {
  const name = operation.replace(/^./, (first) => first.toLowerCase()) as keyof typeof A2AService;
  return A2AService[name] as grpc.MethodDefinition<unknown, unknown>;
}

export function decodeRequest(operation: Operation, bytes: Buffer, memory: RequestMemory): Params {
  const { requestDeserialize } = definitionOf(operation);
  return readProtobuf(
    bytes,
    (reader) => {
      // The SDK's decoders take a reader as well as bytes.
      const params = CODECS[operation][0].toJSON(requestDeserialize(reader as never) as never);
      return operation === 'ListTasks' && isRecord(params)
        ? { ...params, statusTimestampAfter: exactTimestampAfter(bytes) }
        : params;
    },
    memory,
  );
}

export function encodeResponse(operation: Operation, response: unknown): Buffer {
  return encodeWithProto(response, (json) =>
    definitionOf(operation).responseSerialize(withNullData(CODECS[operation][1]?.fromJSON(json) ?? {})),
  );
}
