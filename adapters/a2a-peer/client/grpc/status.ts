import type { IncomingHttpHeaders } from 'node:http2';
import { unescape } from 'node:querystring';
import { decodeErrorInfo, decodeStatus, GRPC_STATUS_DETAILS_BIN } from '@a2a-js/sdk/errors/grpc';
import type { RouterError } from '../../../../core/index.js';
import { peerErrors, PeerRefusal } from '../../errors.js';
import type { Attempt } from '../exchange.js';
import { httpFailure } from '../failures.js';
import type { Call } from '../requests.js';

/** By its number, each gRPC status that may be a refusal, with the HTTP status that says the same. */
const REFUSALS = new Map([
  ['3', { name: 'INVALID_ARGUMENT', http: 400 }],
  ['5', { name: 'NOT_FOUND', http: 404 }],
  ['7', { name: 'PERMISSION_DENIED', http: 403 }],
  ['8', { name: 'RESOURCE_EXHAUSTED', http: 429 }],
  ['9', { name: 'FAILED_PRECONDITION', http: 400 }],
  ['11', { name: 'OUT_OF_RANGE', http: 400 }],
  ['12', { name: 'UNIMPLEMENTED', http: 400 }],
  ['16', { name: 'UNAUTHENTICATED', http: 401 }],
]);

const MAX_WORDS = 1000;

const textOf = (header: string | string[] | undefined): string => [header].flat()[0] ?? '';

/** What the trailer with a `google.rpc.Status` adds. */
function detailsIn(trailers: IncomingHttpHeaders) {
  try {
    const { details } = decodeStatus(Buffer.from(textOf(trailers[GRPC_STATUS_DETAILS_BIN]), 'base64'));
    const info = details.find(({ typeUrl }) => typeUrl.endsWith('.ErrorInfo'));
    return {
      info: info && decodeErrorInfo(Buffer.from(info.value)),
      tellsOfLimit: details.some(({ typeUrl }) => /\.(RetryInfo|QuotaFailure)$/.test(typeUrl)),
    };
  } catch {
    return {};
  }
}

/** A2A 0.3 has no `ErrorInfo`. The Python SDK opens its words with the error's class, and else the status has to tell. */
function impliedReason(name: string | undefined, said: string, { method }: Call): string {
  const [, className] = /^([A-Z]\w+)Error: /.exec(said) ?? [];
  if (className) return className.replace(/\B[A-Z]/g, '_$&').toUpperCase();
  const isOfTask = method === 'GetTask' || method === 'CancelTask' || method === 'SubscribeToTask';
  if (name === 'NOT_FOUND' && (isOfTask || /task/i.test(said))) return 'TASK_NOT_FOUND';
  if (name === 'FAILED_PRECONDITION' && method === 'CancelTask') return 'TASK_NOT_CANCELABLE';
  return name === 'UNIMPLEMENTED' ? 'METHOD_NOT_FOUND' : '';
}

export interface Ended {
  call: Call;
  /** The length of its message. */
  sentBytes: number;
  redact: Attempt['redact'];
  trailers: IncomingHttpHeaders;
  /** The server had sent the reply's headers before, so the call was past its gate. */
  wasLetIn: boolean;
}

/** The error for a status other than OK, by the rules that hold for HTTP. */
export function grpcFailure({ call, sentBytes, redact, trailers, wasLetIn }: Ended): RouterError {
  const code = textOf(trailers['grpc-status']);
  const { name, http = 500 } = REFUSALS.get(code) ?? {};
  const { info, tellsOfLimit } = detailsIn(trailers);
  const said = redact(unescape(textOf(trailers['grpc-message'])));
  const words = `gRPC status ${name ?? Number(code)}: ${said.slice(0, MAX_WORDS)}`.replace(/: $/, '');
  const pushback = textOf(trailers['grpc-retry-pushback-ms']);
  const retryAfter = /^\d+$/.test(pushback) ? String(Math.ceil(Number(pushback) / 1000)) : null;

  // Servers take 4 MiB by default. The length in their words shows that it was the request that they would not take.
  if (http === 429 && said.includes(`larger than max (${sentBytes} vs`))
    return new PeerRefusal('REQUEST_TOO_LARGE', words);

  const isRefused = info?.metadata.refused === 'true';
  // A server ends an open call in this way when its caller's token runs out.
  const isCutOff = (http === 401 || http === 403) && wasLetIn;
  // gRPC itself gives this for a reply that is too large to send, which is after the work.
  const mayBeOwnLimit = http === 429 && !tellsOfLimit && retryAfter === null;
  const reason = info?.reason ?? impliedReason(name, said, call);
  // A server that lacks the method sends no headers first. This one has run it, and may pass on what it was told itself.
  const mayBePassedOn = wasLetIn && !info && reason === 'METHOD_NOT_FOUND' && 'message' in call.params;
  if (!isRefused && (name === undefined || isCutOff || mayBeOwnLimit || mayBePassedOn))
    return peerErrors.failed(words);

  const details = [{ reason, metadata: info?.metadata }];
  return httpFailure(http, { error: { code: http, message: words, details } }, retryAfter);
}
