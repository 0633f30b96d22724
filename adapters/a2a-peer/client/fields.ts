import { isRecord } from '../../../core/index.js';

/** Reads the fields of a peer's JSON, which may be in camelCase or, as ProtoJSON and Python allow, in snake_case. */

export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {});

/** `null` counts as missing. */
export function field(fields: Fields, key: string): unknown {
  return fields[key] ?? fields[key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)] ?? undefined;
}

export function textAt(fields: Fields, key: string): string | undefined {
  const value = field(fields, key);
  return (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;
}

/** Peers leave out fields that A2A requires, and ProtoJSON all that are empty. They stay out. */
export function present<T>(fields: { [Key in keyof T]?: T[Key] }): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}

const QUOTED_CHARACTERS = 200;

/** A peer's value, for a message. */
export function quoted(value: unknown): string {
  const json = JSON.stringify(value ?? null);
  return json.length > QUOTED_CHARACTERS ? `${json.slice(0, QUOTED_CHARACTERS).toWellFormed()}…` : json;
}

/** The objects in a list, each with its path. */
export function recordsAt(fields: Fields, key: string): [Fields, string][] {
  const list = field(fields, key);
  if (!Array.isArray(list)) return [];
  return list.flatMap((item, at): [Fields, string][] => (isRecord(item) ? [[item, `${key}[${at}]`]] : []));
}
