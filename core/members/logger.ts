import { destination, type DestinationStream, type Logger, pino, stdTimeFunctions } from 'pino';
import type { Secrets } from './secrets.js';

/** Errors of HTTP clients carry whole requests in their other fields, so only these are logged. */
function describeError(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error)) return { message: String(error) };
  return {
    type: error.name,
    code: 'code' in error ? error.code : undefined,
    message: error.message,
    stack: error.stack,
    cause: error.cause === undefined || depth > 3 ? undefined : describeError(error.cause, depth + 1),
  };
}

/** JSON lines on stderr: stdout belongs to commands and protocols. */
export function createLogger(level: string, secrets: Secrets, stream?: DestinationStream): Logger {
  return pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError },
      hooks: { streamWrite: (line) => secrets.redactJson(line) },
    },
    // A full disk must not stop the router over a line of its log.
    stream ?? destination({ fd: 2, sync: true, maxLength: 1024 * 1024 }).on('error', () => undefined),
  );
}
