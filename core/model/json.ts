export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A store keeps records and entries in memory, so whatever leaves the core is a copy. This one takes JSON values only, and is quick. */
export function copyOf<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  const copy = { ...value } as Record<string, unknown>;
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyOf(copy[key]);
  return copy as T;
}

/** Where the string that opens at `start` closes. */
function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end !== -1; end = json.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (json[end - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return json.length;
}

/**
 * How many values and keys a JSON text has, and how deep they nest. These decide what parsing it would cost, and a
 * parser cannot be stopped halfway. Counting ends once there are more than `maxValues`.
 */
export function measureJson(
  json: string,
  maxValues = Infinity,
): { values: number; keys: number; depth: number } {
  const found = { values: 0, keys: 0, depth: 0 };
  for (let at = 0, depth = 0; at < json.length && found.values <= maxValues; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === ',') found.values++;
    else if (character === ':') found.keys++;
    else if (character === ']' || character === '}') depth--;
    else if (character === '[' || character === '{') {
      found.values++;
      found.depth = Math.max(found.depth, ++depth);
    }
  }
  return found;
}
