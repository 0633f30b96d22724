import type { HttpApp } from '../../../adapters/kits/http/index.js';
import { Type } from '../../../core/index.js';
import { type Challenge, type Grant, PROOF_HEADER, proofText } from '../api/index.js';
import { consoleErrors } from '../errors.js';
import { checked } from './routes/checked.js';
import { hashOf, type Sessions } from './sessions.js';

const SignIn = Type.Object({ ticket: Type.String(), publicKey: Type.String() });
const Signed = Type.Object({ id: Type.String(), signature: Type.String() });

const SMALL_BODY = { bodyLimit: 1024 };

/** The routes that need no session, and lead to one. `onBegin` is told the port that a new one has come in by. */
export function addSignIn(api: HttpApp, sessions: Sessions, onBegin: (port: number) => void): void {
  api.post('/session', SMALL_BODY, ({ body, socket: { localPort = 0 } }) => {
    const { ticket, publicKey } = checked(SignIn, body);
    if (!sessions.begin(ticket, publicKey)) throw consoleErrors.badTicket();
    onBegin(localPort);
    return {};
  });
  api.get('/session/challenge', (): Challenge => ({ challenge: sessions.challenge }));
  api.post('/session/token', SMALL_BODY, ({ body }): Grant => {
    const { id, signature } = checked(Signed, body);
    const token = sessions.grant(id, signature);
    if (!token) throw consoleErrors.noSession();
    return { token };
  });
}

/** Has every route of `api` ask for a session's token, and answer with the router's proof. */
export function requireSession(api: HttpApp, sessions: Sessions): void {
  api.addHook('onRequest', ({ headers: { authorization = '' } }, { raw: response }, done) => {
    const token = authorization.replace(/^Bearer /, '');
    const session = sessions.find(token);
    if (!session) throw consoleErrors.noSession();
    // On the raw response, so that a route that streams sends it too.
    response.setHeader(PROOF_HEADER, hashOf(proofText(session.publicKey, token)));
    // A task's feed may go on for hours, and must not outlast its session.
    const timer = setTimeout(() => response.destroy(), session.expiresAt - Date.now()).unref();
    response.once('close', () => clearTimeout(timer));
    done();
  });
  // A page asks for the proof here, before it sends anything of its user's.
  api.get('/session', () => ({}));
}
