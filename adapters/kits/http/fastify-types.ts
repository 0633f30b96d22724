import type { FastifyInstance, FastifyReply } from 'fastify';
import type { Identity, RouterError, TraceContext } from '../../../core/index.js';
import type { EventFormat } from './responses/event-stream.js';

/** The scope of the router call that a request makes. */
export interface RequestScope {
  agent: string;
  caller: string;
  trace: TraceContext;
  signal: AbortSignal;
}

/** The Fastify instance that takes one entry's routes. */
export type HttpApp = FastifyInstance;

/** Gives the JSON that tells of an error. The reply has its status and headers, which this may change. */
export type ErrorBody = (error: RouterError, reply: FastifyReply) => unknown;

declare module 'fastify' {
  interface FastifyContextConfig {
    /** On an entry, the route needs no token and has no `identity`. On a loopback server, any site may link to it. */
    public?: boolean;
    /** A caller who may not call this agent is refused before the body is read. */
    agent?: string;
  }
  interface FastifyRequest {
    /** Who calls. */
    identity: Identity;
    /** The bytes that `body` was parsed from, to check a signature with. An empty body leaves `body` undefined. */
    rawBody: Buffer | undefined;
    /** Aborted once the connection has closed. */
    readonly gone: AbortSignal;
    /** The scope for a router call to `agent` by this caller. Throws `FORBIDDEN` if they may not call it. */
    scope(agent: string): RequestScope;
  }
  interface FastifyReply {
    /** Streams events as SSE, with heartbeats, no faster than the caller reads. An error before the first is thrown. */
    sendEvents<Event>(events: AsyncGenerator<Event>, format?: EventFormat<Event>): Promise<void>;
  }
}
