import type { IncomingMessage } from 'node:http';
import { finished, PassThrough, type Readable, Transform } from 'node:stream';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { hasCode, RouterError } from '../../core/index.js';
import { signalOf } from './connection-signal.js';
import { inboundErrors } from './errors.js';
import { weighValues } from './json-body.js';
import { roomFor, type TakeRoom } from './request-room.js';

function takingRoom(take: TakeRoom): Transform {
  const counter = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      try {
        take(chunk.length);
      } catch (refusal) {
        done(refusal as Error);
        return;
      }
      done(null, chunk);
    },
  });
  // Fastify listens only while it reads the body.
  return counter.on('error', () => undefined);
}

/** The end of a response may close the connection, and a caller that is still writing would then see only that. */
function endingAfterUpload(refusal: string, upload: IncomingMessage): Readable {
  const response = new PassThrough();
  response.write(refusal);
  finished(upload.unpipe().resume(), () => response.end());
  return response;
}

/** The refusal of a request that could not be read. Any other error is left as it is, whatever `statusCode` it has. */
export function httpErrorOf(thrown: unknown, { raw, routeOptions }: FastifyRequest): unknown {
  if (!(thrown instanceof Error) || thrown instanceof RouterError) return thrown;
  if (hasCode(thrown, 'FST_ERR_CTP_BODY_TOO_LARGE'))
    return inboundErrors.bodyTooLarge(routeOptions.bodyLimit);
  const isUnreadable = 'code' in thrown && String(thrown.code).startsWith('FST_ERR_CTP_');
  return isUnreadable || thrown === raw.errored ? inboundErrors.badHttp() : thrown;
}

/**
 * Has the app read each body as bytes that are safe to parse as JSON. A large one needs room: for its length before it
 * is read, or else as it comes, and then for its values. A refusal is sent at once, also during the upload.
 */
export function readBodies(app: FastifyInstance): void {
  const rooms = new WeakMap<FastifyRequest, TakeRoom>();
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  app.addHook('preParsing', (request, { raw }, payload, done) => {
    const { 'content-length': stated, 'transfer-encoding': chunked } = request.headers;
    // A pipelined response that never gets its turn does not close with its connection.
    const take = roomFor((release) => finished(raw, { signal: signalOf(request.socket) }, release));
    rooms.set(request, take);
    const hasBody = request.method !== 'GET' && request.method !== 'HEAD';
    if (hasBody && Number(stated) <= request.routeOptions.bodyLimit) take(Number(stated));
    done(null, hasBody && chunked ? payload.pipe(takingRoom(take)) : payload);
  });
  app.addHook('preValidation', (request, _reply, done) => {
    if (Buffer.isBuffer(request.body)) rooms.get(request)?.(weighValues(request.body));
    done();
  });
  app.addHook('onSend', ({ raw }, reply, payload, done) => {
    if (reply.statusCode < 400 || raw.complete || typeof payload !== 'string') done(null, payload);
    else {
      void reply.header('content-length', Buffer.byteLength(payload));
      done(null, endingAfterUpload(payload, raw));
    }
  });
}
