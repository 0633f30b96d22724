import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from 'node:http2';
import { Readable } from 'node:stream';
import type { SecureContext } from 'node:tls';
import { openConnection } from '../../../kits/http/index.js';
import { RouterError } from '../../../../core/index.js';
import { peerErrors } from '../../errors.js';
import { MAX_REPLY_BYTES } from '../../limits.js';
import type { Endpoint } from '../card.js';
import type { Exchange } from '../exchange.js';
import { httpFailure } from '../failures.js';
import { codeOf } from '../guarded-fetch.js';
import { jsonIn } from '../reply-body.js';
import { type Call, headersOf } from '../requests.js';
import { decode, encode } from './messages.js';
import { grpcFailure } from './status.js';

/**
 * gRPC's client is not used here. It has a proxy rule of its own, and reports its own faults under the same statuses as
 * a server's, so its errors do not prove whether a message has arrived.
 */

const MIB = 1024 * 1024;
const PREFIX_BYTES = 5;
const HANDSHAKE_MS = 10_000;
/** HTTP/2's default of 64 KiB would make a large reply take a round trip for each. */
const WINDOW_BYTES = 4 * MIB;

export interface GrpcOptions {
  silenceSeconds: number;
  secureContext?: SecureContext;
}

function framed(message: Buffer): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

/** A prefix is a byte that says whether its message is compressed, and the message's length. */
function lengthIn(prefix: Buffer): number {
  if (prefix[0] !== 0) throw peerErrors.garbled('it is compressed, which was not offered');
  const length = prefix.readUInt32BE(1);
  if (length > MAX_REPLY_BYTES) throw peerErrors.tooManyBytes();
  return length;
}

/** Each chunk is copied at once. Even one of a single byte holds on to all that the socket has read with it. */
export async function* messagesIn(body: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  let target = prefix;
  let filled = 0;
  for await (let chunk of body) {
    for (;;) {
      const piece = chunk.subarray(0, target.length - filled);
      target.set(piece, filled);
      filled += piece.length;
      chunk = chunk.subarray(piece.length);
      if (filled < target.length) break;
      if (target !== prefix) yield target;
      target = target === prefix ? Buffer.alloc(lengthIn(prefix)) : prefix;
      filled = 0;
    }
  }
  if (filled > 0 || target !== prefix) throw peerErrors.broken('the reply was cut short');
}

/** A session whose server has shown that it speaks HTTP/2. Until then nothing is sent. It ends with `signal`. */
async function openSession(
  url: URL,
  signal: AbortSignal,
  secureContext?: SecureContext,
): Promise<ClientHttp2Session> {
  const socket = await openConnection(url, { secureContext, alpn: 'h2', signal });
  const session = connect(url, {
    createConnection: () => socket,
    settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
    // In MB. A large message that waits to be sent counts.
    maxSessionMemory: 1024,
  });
  const close = (): void => {
    session.destroy();
    socket.destroy();
  };
  if (signal.aborted) close();
  signal.addEventListener('abort', close);
  const timer = setTimeout(close, HANDSHAKE_MS);
  await new Promise((resolve, reject) => {
    const fail = (): void =>
      reject(
        signal.aborted ? peerErrors.neverSent() : peerErrors.unreachable('it does not answer in HTTP/2'),
      );
    session.once('remoteSettings', resolve).once('close', fail).on('error', fail);
  }).finally(() => clearTimeout(timer));
  session.setLocalWindowSize(WINDOW_BYTES);
  return session;
}

/** One gRPC call on a connection of its own. Its replies come as ProtoJSON. */
export function grpcExchange(call: Call, endpoint: Endpoint, options: GrpcOptions): Exchange {
  const { silenceSeconds, secureContext } = options;
  const request = encode(call, endpoint);
  // The version, the extensions and the trace go as they do over HTTP.
  const named = new Headers(headersOf(call, endpoint));
  named.delete('accept');
  const headers = {
    ...Object.fromEntries(named),
    ':method': 'POST',
    ':path': request.method.path,
    'content-type': 'application/grpc',
    'grpc-accept-encoding': 'identity',
    te: 'trailers',
  };

  return async function* ({ grant, redact, signal, watched }) {
    const session = await openSession(new URL(endpoint.url), signal, secureContext);
    const stream = session.request({ ...headers, ...grant.headers });
    stream.setTimeout(silenceSeconds * 1000, () => stream.destroy(peerErrors.silent(silenceSeconds)));
    let trailers: IncomingHttpHeaders = {};
    stream.once('trailers', (given: IncomingHttpHeaders) => (trailers = given));
    try {
      const opening = await new Promise<IncomingHttpHeaders>((resolve, reject) => {
        stream.once('response', resolve).on('error', reject);
        stream.once('close', () => reject(peerErrors.broken('the connection was closed')));
        stream.end(framed(request.bytes));
      });
      const wasLetIn = opening['grpc-status'] === undefined;
      if (wasLetIn) {
        assertGrpc(opening);
        // As text it meets the limits of any other reply.
        for await (const message of messagesIn(watched(stream)))
          yield await jsonIn(Readable.from([Buffer.from(decode(request, message))]));
      } else {
        trailers = opening;
      }
      if (trailers['grpc-status'] === undefined) throw peerErrors.broken('the reply was cut short');
      if (trailers['grpc-status'] !== '0')
        throw grpcFailure({ call, sentBytes: request.bytes.length, redact, trailers, wasLetIn });
    } catch (error) {
      if (error instanceof RouterError && !signal.aborted) throw error;
      throw signal.reason instanceof RouterError ? signal.reason : peerErrors.broken(codeOf(error));
    }
  };
}

/** A gateway before the server answers in plain HTTP. */
function assertGrpc(headers: IncomingHttpHeaders): void {
  const status = Number(headers[constants.HTTP2_HEADER_STATUS]);
  if (status >= 300) throw httpFailure(status, undefined, headers['retry-after'] ?? null);
  if (!headers['content-type']?.startsWith('application/grpc')) throw peerErrors.garbled('it is not gRPC');
}
