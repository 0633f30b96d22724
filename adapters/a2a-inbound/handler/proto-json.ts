import { isRecord } from '../../../core/index.js';

/** The parts of a JSON Schema that say how a value is spelt. */
interface Shape {
  type?: string;
  properties?: Record<string, object>;
  items?: object;
  maxItems?: number;
  enum?: unknown[];
  contentEncoding?: string;
}

/** The members of a part's `oneof`, in which an empty string is still content. */
const CONTENTS = ['text', 'raw', 'url'];

const spellings = new WeakMap<object, { key: string; snakeCase: string; shape: Shape }[]>();

function fieldsOf(properties: Record<string, Shape>) {
  const fields =
    spellings.get(properties) ??
    Object.entries(properties).map(([key, shape]) => ({
      key,
      snakeCase: key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      shape,
    }));
  spellings.set(properties, fields);
  return fields;
}

function readFields(
  properties: Record<string, Shape>,
  given: Record<string, unknown>,
): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const { key, snakeCase, shape } of fieldsOf(properties)) {
    const value = key in given ? given[key] : given[snakeCase];
    const isUnset =
      value === undefined ||
      (value === null && key !== 'data') ||
      (value === '' && shape.type === 'string' && !CONTENTS.includes(key));
    const read = isUnset ? undefined : readProtoJson(shape, value);
    if (read !== undefined) fields[key] = read;
  }
  return fields;
}

/** The schemas list an enum's names in the order of their numbers, which start at 1. */
function readEnum(names: unknown[], value: unknown): unknown {
  if (value === 0 || (typeof value === 'string' && value.endsWith('_UNSPECIFIED'))) return undefined;
  // Clients of codex-a2a-gateway send the role in its 0.3 spelling.
  if (value === 'user') return 'ROLE_USER';
  return typeof value === 'number' ? (names[value - 1] ?? value) : value;
}

function readBase64(text: string): string {
  const standard = text
    .replace(/[\r\n]/g, '')
    .replaceAll('-', '+')
    .replaceAll('_', '/');
  return standard.length % 4 === 1 ? standard : standard.padEnd(Math.ceil(standard.length / 4) * 4, '=');
}

/**
 * Brings every spelling that ProtoJSON allows into the one that `shape` describes, and drops unknown fields.
 * A value of the wrong type is left as it is, for the router to refuse.
 */
export function readProtoJson(shape: Shape, value: unknown): unknown {
  const { properties, items, maxItems = Infinity } = shape;
  if (properties && isRecord(value)) return readFields(properties, value);
  if (items && Array.isArray(value))
    return value.slice(0, maxItems + 1).map((item) => readProtoJson(items, item));
  if (shape.enum) return readEnum(shape.enum, value);
  if (typeof value !== 'string') return value;
  if (shape.type === 'integer' && /^-?\d+$/.test(value)) return Number(value);
  return shape.contentEncoding === 'base64' ? readBase64(value) : value;
}
