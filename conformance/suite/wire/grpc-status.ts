import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { type ServiceError, status } from '@grpc/grpc-js';
import type { WireError } from './outcome.js';

/** Every string, bytes or message value of the field with this number. */
function valuesOf(message: Uint8Array, field: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const values: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === field && type === WireType.LengthDelimited) values.push(reader.bytes());
    else reader.skip(type, number);
  }
  return values;
}

const stringOf = (message: Uint8Array, field: number): string =>
  new TextDecoder().decode(valuesOf(message, field)[0]);

/** A `google.protobuf.Any` in the form that the JSON bindings give it. */
function detailOf(any: Uint8Array): object {
  const type = stringOf(any, 1);
  const [value = new Uint8Array()] = valuesOf(any, 2);
  if (type.endsWith('.ErrorInfo'))
    return { '@type': type, reason: stringOf(value, 1), domain: stringOf(value, 2) };
  if (!type.endsWith('.BadRequest')) return { '@type': type };
  return { '@type': type, fieldViolations: valuesOf(value, 1).map((item) => ({ field: stringOf(item, 1) })) };
}

/** Details travel as field 3 of a `google.rpc.Status` in a trailer. */
export function wireErrorOf({ code, metadata }: ServiceError): WireError {
  const [trailer] = metadata.get('grpc-status-details-bin');
  try {
    return { code: status[code], details: trailer && valuesOf(Buffer.from(trailer), 3).map(detailOf) };
  } catch {
    return { code: status[code], details: 'not a google.rpc.Status' };
  }
}
