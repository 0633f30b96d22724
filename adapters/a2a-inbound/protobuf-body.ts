import { BinaryReader } from '@bufbuild/protobuf/wire';
import { RouterError } from '../../core/index.js';
import { inboundErrors } from './errors.js';
import { weighValues } from './json-body.js';
import { MAX_VALUES, type TakeRoom } from './request-room.js';

/** A value or key in a `Struct` or `ListValue` takes at most two tags and two lengths. */
const READS_PER_VALUE = 4;

/** Only a decoder can tell a nested message from a string, so it is given a reader that stops it. */
class BoundedReader extends BinaryReader {
  constructor(bytes: Buffer) {
    super(bytes);
    const read = this.uint32.bind(this);
    let left = MAX_VALUES * READS_PER_VALUE;
    this.uint32 = () => {
      if (left-- === 0) throw inboundErrors.tooManyValues(MAX_VALUES);
      return read();
    };
  }
}

/** Reads a gRPC request into wire JSON, within the limits and the room that it would have as JSON. */
export function readProtobuf<Json>(
  bytes: Buffer,
  decode: (reader: BinaryReader) => Json,
  take: TakeRoom,
): Json {
  take(bytes.length);
  try {
    const json = decode(new BoundedReader(bytes));
    const text = Buffer.from(JSON.stringify(json));
    take(Math.max(0, text.length - bytes.length) + weighValues(text));
    return json;
  } catch (error) {
    throw error instanceof RouterError ? error : inboundErrors.badProtobuf();
  }
}
