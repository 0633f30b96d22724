import { BinaryReader } from '@bufbuild/protobuf/wire';
import { isRecord, RouterError } from '../../../core/index.js';
import { httpErrors, RequestMemory } from '../../kits/http/index.js';
import { inboundErrors } from '../errors.js';
import type { Params } from '../handler/handler.js';
import { hideProto, revealProto } from './losses.js';

/** A value or key in a `Struct` or `ListValue` takes at most two tags and two lengths. */
const READS_PER_VALUE = 4;

/** Only a decoder can tell a nested message from a string, so it is given a reader that stops it. */
class BoundedReader extends BinaryReader {
  constructor(bytes: Buffer) {
    super(bytes);
    const read = this.uint32.bind(this);
    let left = RequestMemory.maxValues * READS_PER_VALUE;
    this.uint32 = () => {
      if (left-- === 0) throw httpErrors.tooManyValues(RequestMemory.maxValues);
      return read();
    };
  }

  /** Bytes that are not UTF-8 are refused, as they are in JSON, and not replaced. */
  override string(): string {
    return hideProto(super.string(true));
  }

  override double(): number {
    const value = super.double();
    if (!Number.isFinite(value)) throw inboundErrors.notFinite(value);
    return value;
  }
}

/** Reads a gRPC request into wire JSON, within the limits and the memory that it would have as JSON. */
export function readProtobuf(
  bytes: Buffer,
  decode: (reader: BinaryReader) => unknown,
  memory: RequestMemory,
): Params {
  memory.reserve(bytes.length);
  try {
    const json = decode(new BoundedReader(bytes));
    const text = JSON.stringify(json);
    memory.reserve(Math.max(0, Buffer.byteLength(text) - bytes.length));
    memory.reserveValues(text);
    const params = revealProto(json, text);
    return isRecord(params) ? params : {};
  } catch (error) {
    throw error instanceof RouterError ? error : inboundErrors.badProtobuf();
  }
}
