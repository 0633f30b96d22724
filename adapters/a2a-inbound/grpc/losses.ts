import { randomBytes } from 'node:crypto';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { isRecord } from '../../../core/index.js';

/** The SDK's protobuf codecs lose some valid values. Each function here carries one of them across. */

/** The SDK reads the part `{ "data": null }` as one without content. This mends what it has made of valid wire JSON. */
export function withNullData<T>(converted: T): T {
  if (typeof converted !== 'object' || converted === null) return converted;
  for (const [key, value] of Object.entries(converted)) {
    if (key === 'parts' && Array.isArray(value)) {
      for (const part of value.filter(isRecord)) part.content ??= { $case: 'data', value: null };
    } else if (key !== 'metadata' && key !== 'params') {
      withNullData(value);
    }
  }
  return converted;
}

/** The codecs set keys by assignment, which drops this one. It passes through them under another name. */
const PROTO = '__proto__';
/** As long as the key, so that it can be swapped within encoded bytes. */
const STAND_IN = randomBytes(PROTO.length).toString('base64url').slice(0, PROTO.length);

/** For each string that a decoder reads. */
export const hideProto = (text: string): string => (text === PROTO ? STAND_IN : text);

/** The decoded `json`, whose text is given, with what `hideProto` has hidden. */
export function revealProto(json: unknown, text: string): unknown {
  return text.includes(`"${STAND_IN}"`) ? JSON.parse(text.replaceAll(`"${STAND_IN}"`, `"${PROTO}"`)) : json;
}

export function encodeWithProto(json: unknown, encode: (json: unknown) => Buffer): Buffer {
  const text = JSON.stringify(json);
  if (!text.includes(`"${PROTO}":`)) return encode(json);
  const bytes = encode(JSON.parse(text.replaceAll(`"${PROTO}":`, `"${STAND_IN}":`)));
  for (let at = bytes.indexOf(STAND_IN); at >= 0; at = bytes.indexOf(STAND_IN, at)) bytes.write(PROTO, at);
  return bytes;
}

/** A reader that stands at the value of the message's field `number`, if it has that. */
function seek(message: Uint8Array, number: number): BinaryReader | undefined {
  const reader = new BinaryReader(message);
  while (reader.pos < reader.len) {
    const [found, type] = reader.tag();
    if (found === number) return reader;
    reader.skip(type);
  }
  return undefined;
}

const FIELDS = { statusTimestampAfter: 7, seconds: 1, nanos: 2 };

/** The SDK cuts a time to milliseconds, by which a listing would take in a task from just before it. */
export function exactTimestampAfter(listTasksRequest: Uint8Array): string | undefined {
  const timestamp = seek(listTasksRequest, FIELDS.statusTimestampAfter)?.bytes();
  if (!timestamp) return undefined;
  const seconds = Number(seek(timestamp, FIELDS.seconds)?.int64() ?? 0);
  const nanos = String(seek(timestamp, FIELDS.nanos)?.int32() ?? 0).padStart(9, '0');
  return new Date(seconds * 1000).toISOString().replace('.000', `.${nanos}`);
}
