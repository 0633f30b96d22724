/** Reads the fields of a peer's JSON, which may be in camelCase or, as ProtoJSON and Python allow, in snake_case. */

export type Fields = Record<string, unknown>;

/** `null` counts as missing. */
export function field(fields: Fields, key: string): unknown {
  return fields[key] ?? fields[key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)] ?? undefined;
}

export function textAt(fields: Fields, key: string): string | undefined {
  const value = field(fields, key);
  return (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;
}
