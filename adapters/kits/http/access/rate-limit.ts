import { RouterError, Type } from '../../../../core/index.js';

const DEFAULT_RATE = 600;
const MINUTE_MS = 60_000;

/** The schema of the option that `rateLimit` takes. */
export const RequestsPerMinute = Type.Optional(
  Type.Integer({ minimum: 1, default: DEFAULT_RATE, description: 'The most requests of one caller.' }),
);

/**
 * Gives each caller a bucket that holds a minute's requests and fills evenly. Returns a function that counts one
 * request, and throws when the bucket is empty.
 */
export function rateLimit(perMinute = DEFAULT_RATE): (caller: string) => void {
  const buckets = new Map<string, { left: number; at: number }>();
  let sweptAt = Date.now();
  return (caller) => {
    const now = Date.now();
    if (Math.abs(now - sweptAt) > MINUTE_MS) {
      // These are full again, and callers need not be few.
      for (const [name, { at }] of buckets) if (now - at > MINUTE_MS) buckets.delete(name);
      sweptAt = now;
    }
    const before = buckets.get(caller) ?? { left: perMinute, at: now };
    const left = Math.min(perMinute, before.left + (Math.max(0, now - before.at) * perMinute) / MINUTE_MS);
    buckets.set(caller, { left: left < 1 ? left : left - 1, at: now });
    if (left >= 1) return;
    const seconds = Math.ceil(((1 - left) * 60) / perMinute);
    throw new RouterError(
      'RATE_LIMITED',
      `You may make ${perMinute} requests a minute. Nothing was started; wait ${seconds} s.`,
      { retryable: true, retryAfterSeconds: seconds },
    );
  };
}
