import type { Metadata } from '../model/wire.js';
import type { MetadataChange } from './records.js';

/** What the router says of a task. No backend or plugin sets these, and every status carries them. */
export const ROUTER_KEYS = [
  'agent',
  'origin',
  'createdAt',
  'requestMessageId',
  'operatorMessageId',
  'resultId',
  'cancelRequested',
  'fallback',
];

export function without(metadata: Metadata, keys: string[]): Metadata {
  return Object.fromEntries(Object.entries(metadata).filter(([key]) => !keys.includes(key)));
}

/** The change that sets these keys, and removes those whose value is `undefined`. */
export function changeOf(values: Metadata): MetadataChange {
  const removed = Object.keys(values).filter((key) => values[key] === undefined);
  return removed.length > 0
    ? { metadata: without(values, removed), isPartial: true, removed }
    : { metadata: values, isPartial: true };
}

export function metadataAfter(before: Metadata, { metadata, isPartial, removed }: MetadataChange): Metadata {
  return isPartial ? { ...(removed ? without(before, removed) : before), ...metadata } : metadata;
}
