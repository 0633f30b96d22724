import { encodeGrpcStatusDetails, GRPC_STATUS_DETAILS_BIN } from '@a2a-js/sdk/errors/grpc';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import * as grpc from '@grpc/grpc-js';
import type { RouterError } from '../../../core/index.js';
import { retrySecondsOf } from '../../kits/http/index.js';
import { wireErrorOf } from '../handler/wire-errors.js';

/** A protobuf field that holds text or a message. */
function field(number: number, ...content: (string | Uint8Array)[]): Uint8Array {
  const bytes = Buffer.concat(content.map((piece) => Buffer.from(piece)));
  return new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();
}

/** One more of a `google.rpc.Status`'s details. The SDK has no encoder for these. */
function detail(type: string, content: Uint8Array): Uint8Array {
  return field(3, field(1, `type.googleapis.com/google.rpc.${type}`), field(2, content));
}

function badRequest(name: string, description: string): Uint8Array {
  return detail('BadRequest', field(1, field(1, name), field(2, description)));
}

function retryInfo(seconds: number): Uint8Array {
  return detail('RetryInfo', field(1, new BinaryWriter().tag(1, WireType.Varint).int64(seconds).finish()));
}

export function statusOf(refusal: RouterError): Partial<grpc.StatusObject> {
  const error = wireErrorOf(refusal).grpc;
  const code = grpc.status[error.status];
  const trailers = new grpc.Metadata();
  const status: Uint8Array[] = [encodeGrpcStatusDetails(code, error.message, error.reason, error.metadata)];
  if (error.field) status.push(badRequest(error.field, error.message));
  const seconds = retrySecondsOf(refusal);
  if (seconds !== undefined) {
    status.push(retryInfo(seconds));
    // What a client's own retry policy reads.
    trailers.set('grpc-retry-pushback-ms', String(seconds * 1000));
  }
  trailers.set(GRPC_STATUS_DETAILS_BIN, Buffer.concat(status));
  return { code, details: error.message, metadata: trailers };
}
