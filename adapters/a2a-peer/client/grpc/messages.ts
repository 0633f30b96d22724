import * as sdk from '@a2a-js/sdk';
import { LegacyA2AService } from '@a2a-js/sdk/compat/v0_3/server/grpc';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { isRecord, type Part, RouterError, type SendParams } from '../../../../core/index.js';
import { peerErrors, PeerRefusal } from '../../errors.js';
import { MAX_DEPTH, MAX_VALUES } from '../../limits.js';
import type { Endpoint } from '../card.js';
import { type Call, dataOf03 } from '../requests.js';

/** A value or key in a `Struct` or `ListValue` takes at most two tags and two lengths. */
const READS_PER_VALUE = 4;

interface Method<Request = never> {
  path: string;
  requestSerialize(request: Request): Buffer;
  /** The SDK's decoders take a reader as well as bytes. */
  responseDeserialize(reply: Buffer | BinaryReader): unknown;
}

/** A call as protobuf, and the method that decodes its replies. */
export interface Encoded {
  method: Method;
  bytes: Buffer;
}

const encoded = <Request>(method: Method<Request>, request: NoInfer<Request>): Encoded => ({
  method,
  bytes: method.requestSerialize(request),
});

function sendRequest(params: SendParams, tenant?: string): sdk.SendMessageRequest {
  const request = sdk.SendMessageRequest.fromJSON({ ...params, tenant });
  // The SDK reads `{ "data": null }` as a part without content.
  for (const part of request.message?.parts ?? []) part.content ??= { $case: 'data', value: null };
  return request;
}

function encode10({ method, params }: Call, tenant?: string): Encoded {
  const json = { ...params, tenant };
  switch (method) {
    case 'SendMessage':
      return encoded(A2AService.sendMessage, sendRequest(params, tenant));
    case 'SendStreamingMessage':
      return encoded(A2AService.sendStreamingMessage, sendRequest(params, tenant));
    case 'GetTask':
      return encoded(A2AService.getTask, sdk.GetTaskRequest.fromJSON(json));
    case 'CancelTask':
      return encoded(A2AService.cancelTask, sdk.CancelTaskRequest.fromJSON(json));
    case 'SubscribeToTask':
      return encoded(A2AService.subscribeToTask, sdk.SubscribeToTaskRequest.fromJSON(json));
    case 'ListTasks':
      return encoded(A2AService.listTasks, sdk.ListTasksRequest.fromJSON(json));
  }
}

type SendRequest03 = Parameters<typeof LegacyA2AService.sendMessage.requestSerialize>[0];
type Part03 = NonNullable<SendRequest03['request']>['content'][number];

function part03(part: Part): Part03 {
  const { text, data, raw, url = '', mediaType = '' } = part;
  if (text !== undefined) return { part: { $case: 'text', value: text } };
  if (data !== undefined) return { part: { $case: 'data', value: { data: dataOf03(part).data } } };
  const file =
    raw === undefined
      ? { $case: 'fileWithUri' as const, value: url }
      : { $case: 'fileWithBytes' as const, value: Buffer.from(raw, 'base64') };
  return { part: { $case: 'file', value: { file, mimeType: mediaType } } };
}

function sendRequest03({ message, configuration, metadata }: SendParams): SendRequest03 {
  const { messageId, contextId = '', taskId = '', extensions = [], parts } = message;
  const { returnImmediately, historyLength = 0 } = configuration ?? {};
  return {
    request: {
      messageId,
      contextId,
      taskId,
      extensions,
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the SDK does not export 0.3's `ROLE_USER`
      role: 1,
      content: parts.map(part03),
      metadata: message.metadata,
    },
    configuration: {
      blocking: !returnImmediately,
      historyLength,
      acceptedOutputModes: [],
      pushNotification: undefined,
    },
    metadata,
  };
}

function encode03({ method, params }: Call): Encoded {
  switch (method) {
    case 'SendMessage':
      return encoded(LegacyA2AService.sendMessage, sendRequest03(params));
    case 'SendStreamingMessage':
      return encoded(LegacyA2AService.sendStreamingMessage, sendRequest03(params));
    case 'GetTask':
      return encoded(LegacyA2AService.getTask, {
        name: `tasks/${params.id}`,
        historyLength: params.historyLength,
      });
    case 'CancelTask':
      return encoded(LegacyA2AService.cancelTask, { name: `tasks/${params.id}` });
    case 'SubscribeToTask':
      return encoded(LegacyA2AService.taskSubscription, { name: `tasks/${params.id}` });
    case 'ListTasks':
      throw new PeerRefusal('METHOD_NOT_FOUND', 'A2A 0.3 lists no tasks.');
  }
}

export function encode(call: Call, { version, tenant }: Endpoint): Encoded {
  return version === '0.3' ? encode03(call) : encode10(call, tenant);
}

/** Only a decoder can tell a nested message from a string, so it is given a reader that stops it. */
class BoundedReader extends BinaryReader {
  constructor(bytes: Uint8Array) {
    super(bytes);
    const read = this.uint32.bind(this);
    let left = MAX_VALUES * READS_PER_VALUE;
    this.uint32 = () => {
      if (left-- === 0) throw peerErrors.tooManyValues();
      return read();
    };
  }
}

/** A decoded message as ProtoJSON, with enums as numbers. No field is named here, so none can be lost. */
function protoJsonOf(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value)) return value.map(protoJsonOf);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).flatMap(([key, field]): [string, unknown][] => {
    if (key !== 'metadata' && isRecord(field) && typeof field.$case === 'string')
      return [[field.$case, field.value]];
    return field === '' || (Array.isArray(field) && field.length === 0) ? [] : [[key, field]];
  });
  // These two hold the peer's own JSON.
  const isJson = (key: string): boolean => key === 'metadata' || key === 'data';
  return Object.fromEntries(fields.map(([key, field]) => [key, isJson(key) ? field : protoJsonOf(field)]));
}

/** One reply or event as JSON text. */
export function decode({ method }: Encoded, reply: Uint8Array): string {
  try {
    return JSON.stringify(protoJsonOf(method.responseDeserialize(new BoundedReader(reply))));
  } catch (error) {
    if (error instanceof RouterError) throw error;
    if (error instanceof RangeError && error.message.includes('call stack'))
      throw peerErrors.tooLarge(`${MAX_DEPTH} levels of nesting`);
    throw peerErrors.garbled('it is not protobuf');
  }
}
