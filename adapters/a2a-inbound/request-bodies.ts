import { finished } from 'node:stream';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { signalOf } from './connection-signal.js';
import { SMALL_BYTES, takeRoom } from './request-room.js';

function holdUntilAnswered(bytes: number, { raw, request }: FastifyReply): void {
  // A pipelined response that never gets its turn does not close with its connection.
  finished(raw, { signal: signalOf(request.socket) }, takeRoom(bytes));
}

/** Has the app read each body as bytes. A large one needs room: before it is read, if it states its length. */
export function readBodies(app: FastifyInstance, maxBodyBytes: number): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  app.addHook('preParsing', ({ method, headers }, reply, payload, done) => {
    const stated = Number(headers['content-length']);
    try {
      if (method === 'POST' && stated > SMALL_BYTES && stated <= maxBodyBytes)
        holdUntilAnswered(stated, reply);
    } catch (refusal) {
      // A caller that is still writing would see a broken connection, and not that its message was refused.
      finished(payload.resume(), () => done(refusal as Error));
      return;
    }
    done();
  });
  app.addHook('preValidation', ({ headers, body }, reply, done) => {
    const unstated = headers['content-length'] === undefined && Buffer.isBuffer(body) ? body.length : 0;
    if (unstated > SMALL_BYTES) holdUntilAnswered(unstated, reply);
    done();
  });
}
