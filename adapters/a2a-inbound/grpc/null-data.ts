import { isRecord } from '../../../core/index.js';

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
