import type { ServerResponse } from 'node:http';
import type { HttpApp } from '../../../adapters/kits/http/index.js';
import { Type } from '../../../core/index.js';
import { type Challenge, type Grant, PROOF_HEADER } from '../api/index.js';
import { consoleErrors } from '../errors.js';
import { checked } from './routes/checked.js';
import type { SessionFile } from './session-file.js';
import { proofOf, type Sessions } from './sessions.js';

const Trade = Type.Object({ ticket: Type.String(), publicKey: Type.Optional(Type.String()) });
const Resumption = Type.Object({ id: Type.String(), signature: Type.String() });

/** For the routes that need no session. */
const SMALL_BODY = { bodyLimit: 1024 };

/** The HTTP side of sessions: the routes that give a token, and the guard that asks for one. */
export class Access {
  /** A task's feed may go on for hours, and must not outlast its session. */
  private readonly reads = new Set<ServerResponse>();

  constructor(
    private readonly sessions: Sessions,
    private readonly file: SessionFile,
  ) {}

  addSignIn(api: HttpApp): void {
    const { sessions, file } = this;
    api.post('/session', SMALL_BODY, ({ body, socket: { localPort = 0 } }): Grant => {
      const { ticket, publicKey } = checked(Trade, body);
      const token = sessions.trade(ticket, publicKey);
      if (!token) throw consoleErrors.badTicket();
      if (publicKey !== undefined) file.write({ port: localPort, sessions: sessions.lasting });
      return { token };
    });
    api.get('/session/challenge', (): Challenge => ({ challenge: sessions.challenge }));
    api.post('/session/resume', SMALL_BODY, ({ body }): Grant => {
      const { id, signature } = checked(Resumption, body);
      const token = sessions.resume(id, signature);
      if (!token) throw consoleErrors.noSession();
      return { token };
    });
  }

  /** Has every route of `api` ask for a session. */
  guard(api: HttpApp): void {
    api.addHook('onRequest', ({ method, headers: { authorization = '' } }, reply, done) => {
      const token = authorization.replace(/^Bearer /, '');
      const session = this.sessions.find(token);
      if (!session) throw consoleErrors.noSession();
      // On the raw response, so that a route that streams sends it too.
      reply.raw.setHeader(PROOF_HEADER, proofOf(session, token));
      if (method === 'GET') this.watch(reply.raw, session.expiresAt);
      done();
    });
    api.get('/session', () => ({}));
    api.post('/session/end', () => {
      this.signOut();
      return {};
    });
  }

  signOut(): void {
    this.sessions.endAll();
    for (const response of this.reads) response.destroy();
    this.file.remove();
  }

  private watch(response: ServerResponse, expiresAt: number): void {
    const timer = setTimeout(() => response.destroy(), expiresAt - Date.now()).unref();
    this.reads.add(response);
    response.once('close', () => {
      clearTimeout(timer);
      this.reads.delete(response);
    });
  }
}
