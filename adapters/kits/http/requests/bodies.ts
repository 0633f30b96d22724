import { finished, Transform } from 'node:stream';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { hasCode, RouterError } from '../../../../core/index.js';
import { httpErrors } from '../errors.js';
import { RequestMemory } from './memory.js';

function reserving(memory: RequestMemory): Transform {
  const counter = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      try {
        memory.reserve(chunk.length);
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

/** The refusal of a request that could not be read, or does not fit its route's schema. Any other error is left as it is, whatever `statusCode` it has. */
export function httpErrorOf(thrown: unknown, { raw, routeOptions }: FastifyRequest): unknown {
  if (!(thrown instanceof Error) || thrown instanceof RouterError) return thrown;
  if (hasCode(thrown, 'FST_ERR_CTP_BODY_TOO_LARGE')) return httpErrors.bodyTooLarge(routeOptions.bodyLimit);
  if (hasCode(thrown, 'FST_ERR_VALIDATION')) return httpErrors.notAsSchema(thrown.message);
  const isUnreadable = 'code' in thrown && String(thrown.code).startsWith('FST_ERR_CTP_');
  return isUnreadable || thrown === raw.errored ? httpErrors.badHttp() : thrown;
}

const MEMORY = Symbol('memory');

/**
 * Has the app read each body as JSON. A large one needs memory: for its length before it is read, or else as it comes,
 * and then for its values.
 */
export function readBodies(app: FastifyInstance): void {
  app.decorateRequest(MEMORY, null);
  app.decorateRequest('rawBody');
  app.addHook('preParsing', (request, { raw }, payload, done) => {
    if (request.method === 'GET' || request.method === 'HEAD') {
      done(null, payload);
      return;
    }
    const { 'content-length': stated, 'transfer-encoding': chunked } = request.headers;
    // A pipelined response that never gets its turn does not close with its connection.
    const memory = new RequestMemory((release) => finished(raw, { signal: request.gone }, release));
    request.setDecorator(MEMORY, memory);
    if (Number(stated) <= request.routeOptions.bodyLimit) memory.reserve(Number(stated));
    done(null, chunked ? payload.pipe(reserving(memory)) : payload);
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<Buffer>('*', { parseAs: 'buffer' }, (request, bytes, done) => {
    request.rawBody = bytes;
    done(null);
  });
  // Not in the parser, since Fastify closes the connection after an error there.
  app.addHook('preValidation', (request, _reply, done) => {
    if (request.rawBody?.length)
      request.body = request.getDecorator<RequestMemory>(MEMORY).parse(request.rawBody);
    done();
  });
}
