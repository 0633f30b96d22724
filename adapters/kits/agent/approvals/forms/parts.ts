import { isRecord, type Message, type Metadata, type Part, type Turn } from '../../../../../core/index.js';

/** A2A's Structured Input extension. */
export const URI = 'https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1';

/** The key of the baggage that says that the newest message's sender has asked for forms. */
export const BAGGAGE_KEY = 'a2a_router_forms';

/** A request for input. */
export interface Form {
  /** Names the request, however often it is repeated. */
  id: string | undefined;
  schema: Metadata;
  /** The router has written all of the schema, so a check against it needs no time limit. */
  isOwn?: boolean;
}

/** One mistake, in JSON Schema's Basic output format. */
export interface OutputUnit {
  keywordLocation: string;
  instanceLocation: string;
  error: string;
}

/** What the extension says of a part, if it is one of its own. */
export function tagOf({ metadata }: Part): Metadata | undefined {
  const tag = metadata?.[URI];
  return isRecord(tag) ? tag : undefined;
}

export const isSchemaPart = (part: Part): boolean => tagOf(part)?.type === 'input_schema';
export const isInputPart = (part: Part): boolean => tagOf(part)?.type === 'structured_input';
export const isErrorPart = (part: Part): boolean => tagOf(part)?.type === 'validation_error';

const tag = (type: string, id?: string): Metadata => ({ [URI]: id === undefined ? { type } : { type, id } });

export function schemaPart({ id, schema }: Form): Part {
  return { data: schema, mediaType: 'application/schema+json', metadata: tag('input_schema', id) };
}

export function inputPart(data: unknown, id: string | undefined): Part {
  return { data, metadata: tag('structured_input', id) };
}

export function errorPart(errors: OutputUnit[]): Part {
  return { data: { valid: false, errors }, metadata: tag('validation_error') };
}

/** Whether a message names the extension or uses it, which counts as asking for it. */
export function isUsedBy({ extensions, parts }: Pick<Message, 'extensions' | 'parts'>): boolean {
  return extensions?.includes(URI) === true || parts.some(isInputPart);
}

/** Whether the turn's newest message or answer came from a caller that has asked for forms. */
export function areWanted({ sender, baggage }: Pick<Turn, 'sender' | 'baggage'>): boolean {
  return sender === 'caller' && BAGGAGE_KEY in baggage;
}
