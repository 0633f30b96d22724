import { encodeGrpcStatusDetails, GRPC_STATUS_DETAILS_BIN } from '@a2a-js/sdk/errors/grpc';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import * as grpc from '@grpc/grpc-js';
import { publicError, type Router } from '../../core/index.js';
import { wireErrorOf } from './error-codes.js';

/** A protobuf field that holds text or a message. */
function field(number: number, ...content: (string | Uint8Array)[]): Uint8Array {
  const bytes = Buffer.concat(content.map((piece) => Buffer.from(piece)));
  return new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();
}

/** One more of a `google.rpc.Status`'s details. The SDK has no encoder for it. */
function badRequest(name: string, description: string): Uint8Array {
  const violation = field(1, field(1, name), field(2, description));
  return field(3, field(1, 'type.googleapis.com/google.rpc.BadRequest'), field(2, violation));
}

export function statusOf(thrown: unknown, log: Router['log']): Partial<grpc.StatusObject> {
  const error = wireErrorOf(publicError(thrown, log)).grpc;
  const code = grpc.status[error.status];
  const status = encodeGrpcStatusDetails(code, error.message, error.reason, error.metadata);
  const trailers = new grpc.Metadata();
  trailers.set(
    GRPC_STATUS_DETAILS_BIN,
    Buffer.concat([status, ...(error.field ? [badRequest(error.field, error.message)] : [])]),
  );
  return { code, details: error.message, metadata: trailers };
}
