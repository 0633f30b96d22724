import { createHash } from 'node:crypto';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { hasCode } from '../../../core/index.js';
import type { Version } from '../cards/shapes.js';
import { versionOf } from './call.js';

const CACHING = {
  public: { 'cache-control': 'max-age=300', vary: 'A2A-Version' },
  // It is one caller's, whose token is checked each time.
  extended: { 'cache-control': 'private, no-cache', vary: 'A2A-Version, Accept, Authorization' },
};

/** A client of a version that is not served still gets a card, from which it learns the versions that are. */
export function cardVersionOf(request: FastifyRequest): Version | undefined {
  try {
    return versionOf(request);
  } catch (error) {
    if (hasCode(error, 'VERSION_NOT_SUPPORTED')) return undefined;
    throw error;
  }
}

/** Answers a GET with the card, or with 304 if the caller has that very one. */
export function sendCard(reply: FastifyReply, card: unknown, kind: keyof typeof CACHING): FastifyReply {
  const etag = `"${createHash('sha256').update(JSON.stringify(card)).digest('base64url')}"`;
  void reply.headers({ etag, ...CACHING[kind] });
  return reply.request.headers['if-none-match']?.includes(etag) ? reply.code(304).send() : reply.send(card);
}
