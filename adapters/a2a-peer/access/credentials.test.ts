import { readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { UnsecuredJWT } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  answerOf,
  echoBackend,
  message,
  startRouter,
  statusTextOf,
  tempFolder,
} from '../../../core/router.fixture.js';
import { createRouter } from '../../../index.js';
import { hermesPeer } from '../../hermes-peer/index.js';
import { a2aPeer } from '../index.js';
import { cardFor, cardServer, listening, rawPeer } from '../peers.fixture.js';
import {
  bearerOf,
  CLIENT_SECRET,
  clock,
  doctor,
  echoPeer,
  gateway,
  identityProvider,
  tokenScript,
} from './gates.fixture.js';

const KEY = 'the-key-of-this-test';
/** For tests that end before any call. `fetch` refuses this port without connecting. */
const NOWHERE = 'http://127.0.0.1:1';

async function gated(judge, options, { peer: peerOptions, ...gateOptions } = {}) {
  const peer = await echoPeer(peerOptions);
  const gate = await gateway(peer.url, judge, gateOptions);
  const start = (stateDir) => startRouter({ backend: a2aPeer({ url: gate.url, ...options }) }, { stateDir });
  return { ...(await start()), start, peer, gate };
}

describe('options', () => {
  const oauth = { tokenUrl: NOWHERE, clientId: 'a', clientSecretEnv: 'S' };

  test.each([
    [{ tokenEnv: 'A', tokenCommand: ['a'] }, 'tokenCommand', /cannot go with tokenEnv/],
    [{ oauth, tokenCommand: ['a'] }, 'oauth', /cannot go with tokenCommand/],
    [{ oauth, headersEnv: { authorization: 'A' } }, 'headersEnv.authorization', /cannot go with oauth/],
    [{ headersEnv: { 'X-Key': 'A', 'x-key': 'B' } }, 'headersEnv.x-key', /same header as X-Key/],
    [{ headersEnv: { Host: 'A' } }, 'headersEnv.Host', /only the router/],
    [{ headersEnv: { 'X Key': 'A' } }, 'headersEnv.X Key', /not the name of a header/],
    [{ headersEnv: { Key: 'sk-123' } }, 'headersEnv.Key', /not its value/],
    [{ tokenCommand: 'gcloud auth' }, 'tokenCommand', /list|array/],
    [{ tokenTimeoutSeconds: 5 }, 'tokenTimeoutSeconds', /is for tokenCommand or oauth/],
    [{ oauth: { ...oauth, tokenUrl: 'http://id.test' } }, 'oauth.tokenUrl', /https/],
    [{ oauth: { ...oauth, clientSecret: 'hush' } }, 'oauth.clientSecret', /clientSecretEnv/],
    [{ cardUrl: 'http://cards.test/a' }, 'cardUrl', /https/],
  ])('%j are refused', (options, path, words) => {
    expect(a2aPeer({ url: NOWHERE, ...options }).problems).toEqual([
      { path, message: expect.stringMatching(words) },
    ]);
  });

  test.each([
    [{ headersEnv: { Key: 'UNSET_KEY' } }, /headersEnv\.Key: UNSET_KEY is unset/],
    [{ headersEnv: { Key: 'TWO_LINES' } }, /headersEnv\.Key: TWO_LINES holds a line break/],
    [{ oauth }, /oauth\.clientSecretEnv: S is unset/],
    [{ tokenCommand: ['print a token'] }, /tokenCommand: "print a token" is no program/],
    [{ caFile: '/no/such.pem' }, /caFile: .*ENOENT/],
    [{ caFile: import.meta.filename }, /caFile: .*no certificate/],
  ])('%j stop the start', async (options, words) => {
    vi.stubEnv('TWO_LINES', 'a\nb');
    await expect(startRouter({ backend: a2aPeer({ url: NOWHERE, ...options }) })).rejects.toThrow(words);
  });

  test('no child inherits a variable that they name', async () => {
    for (const name of ['S', 'K', 'HERMES_A2A_TOKEN', 'PLAIN']) vi.stubEnv(name, 'short');
    let inherited;
    const agents = {
      peer: { backend: hermesPeer({ url: NOWHERE, oauth, headersEnv: { Key: 'K' } }) },
      other: { backend: echoBackend({ start: (host) => void (inherited = host.childEnvironment()) }) },
    };
    await startRouter(undefined, { agents });
    expect(Object.keys(inherited).filter((name) => inherited[name] === 'short')).toEqual(['PLAIN']);
  });

  test("an Authorization of the config takes the place of Hermes' usual token", async () => {
    vi.stubEnv('HERMES_A2A_TOKEN', 'usual');
    vi.stubEnv('LOGIN', 'Basic YTpi');
    const peer = await rawPeer(({ error }) => error(-32602, 'seen'));
    await (
      await startRouter({ backend: hermesPeer({ url: peer.url, headersEnv: { Authorization: 'LOGIN' } }) })
    ).send('a');
    expect(peer.calls[0].headers.authorization).toBe('Basic YTpi');
  });
});

describe('headersEnv', () => {
  test('goes with the card and every call, beside a token', async () => {
    vi.stubEnv('KEY', KEY);
    vi.stubEnv('TOKEN', 'a-token');
    const judge = (headers) => headers['x-api-key'] === KEY && bearerOf(headers) === 'a-token';
    const { send } = await gated(
      judge,
      { headersEnv: { 'X-API-Key': 'KEY' }, tokenEnv: 'TOKEN' },
      { card: null },
    );
    expect(answerOf(await send('a'))).toBe('Re: a');
  });
});

describe('cardUrl', () => {
  async function cardElsewhere(cardOf) {
    vi.stubEnv('KEY', KEY);
    const peer = await echoPeer();
    const gate = await gateway(peer.url, (headers) => headers.key === KEY, { card: null });
    const seen = [];
    const cardUrl = `${await cardServer(({ headers }) => (seen.push(headers), cardOf(gate.url, headers.host)))}/v1/card`;
    const backend = a2aPeer({ url: gate.url, cardUrl, tokenEnv: 'KEY', headersEnv: { Key: 'KEY' } });
    const task = await (await startRouter({ backend })).send('a');
    expect([seen.length, JSON.stringify(seen).includes(KEY)]).toEqual([1, false]);
    return task;
  }

  test.each([(url) => cardFor(`${url}/a2a`), () => cardFor('/a2a')])(
    'on another origin gets no credentials, and the peer does',
    async (cardOf) => expect(answerOf(await cardElsewhere(cardOf))).toBe('Re: a'),
  );

  test.each([(_, own) => cardFor(`http://${own}/`), (_, own) => cardFor(own, { binding: 'GRPC' })])(
    'on another origin cannot draw the calls to itself',
    async (cardOf) => expect((await cardElsewhere(cardOf)).metadata.errorCode).toBe('unsafe_agent_card'),
  );

  test("on the peer's origin is the only place asked, and gets the credentials", async () => {
    vi.stubEnv('KEY', KEY);
    const seen = [];
    const url = await cardServer(({ url: path, headers }) => (seen.push([path, headers.key]), cardFor('/')));
    const backend = a2aPeer({ url, cardUrl: `${url}/v1/card?v=2`, headersEnv: { Key: 'KEY' } });
    await (await startRouter({ backend })).router.check('agent');
    expect(seen).toEqual([['/v1/card?v=2', KEY]]);
  });
});

describe('tokenCommand', () => {
  test('runs once for many calls, and once more when they all meet a 401', async () => {
    const { tokenCommand, runs } = tokenScript();
    let good = 'token-number-1';
    const { send, peer } = await gated((headers) => bearerOf(headers) === good, { tokenCommand });
    const sendAll = async (...texts) => (await Promise.all(texts.map((text) => send(text)))).map(answerOf);
    expect([await sendAll('a', 'b', 'c'), runs()]).toEqual([['Re: a', 'Re: b', 'Re: c'], 1]);
    good = 'token-number-2';
    expect([await sendAll('d', 'e', 'f'), runs()]).toEqual([['Re: d', 'Re: e', 'Re: f'], 2]);
    expect(peer.heard.sort()).toEqual([...'abcdef']);
  });

  test.each([
    ['a 401 is tried once more', 401, undefined, 2],
    ['a 401 is not tried again with the same token', 401, 'console.log("Bearer always-the-same")', 1],
    ['a 403 is not tried again', 403, undefined, 1],
  ])('%s', async (_, status, code, tries) => {
    const { send, gate } = await gated(() => status, { tokenCommand: tokenScript(code).tokenCommand });
    expect([(await send('a')).metadata.errorCode, gate.calls.length]).toEqual(['a2a_auth', tries]);
  });

  test('runs again for the call after a 403', async () => {
    const { send } = await gated((headers) => bearerOf(headers) === 'token-number-2' || 403, {
      tokenCommand: tokenScript().tokenCommand,
    });
    expect([(await send('a')).metadata.errorCode, answerOf(await send('b'))]).toEqual(['a2a_auth', 'Re: b']);
  });

  test('runs again before a JWT expires', async () => {
    const { skip } = clock();
    const { tokenCommand, runs } = tokenScript(
      `console.log('${new UnsecuredJWT({}).setExpirationTime('1h').encode()}')`,
    );
    const { send } = await gated(() => true, { tokenCommand });
    const counts = [];
    for (const seconds of [0, 3000, 550]) {
      skip(seconds);
      await send('a');
      counts.push(runs());
    }
    expect(counts).toEqual([1, 1, 2]);
  });

  test.each([
    ['a 401 that tells of an internal error', ({ error }) => error(-32603, 'The model said 401', 401)],
    ['a 401 with a task', ({ response }) => response.writeHead(401).end('{"result":{"task":{"id":"t"}}}')],
    ['an error in the body of a 200', ({ error }) => error(401, 'Unauthorized')],
    ['a cut', ({ response }) => response.destroy()],
  ])('%s is no proof, so the message is not sent again', async (_, answer) => {
    const peer = await rawPeer((call) =>
      call.method === 'ListTasks' ? call.error(-32601, 'no') : answer(call),
    );
    const backend = a2aPeer({ url: peer.url, tokenCommand: tokenScript().tokenCommand });
    const task = await (await startRouter({ backend })).send('a');
    expect([task.metadata.errorCode, peer.sends().length]).toEqual(['outcome_unknown', 1]);
  });

  test.each([
    ['console.log("hush-hush"); console.error("hush-hush"); process.exit(3)', /ended with exit status 3/],
    ['console.log("Logged in.\\nhush-hush")', /printed more than a token/],
    ['console.error("hush-hush")', /printed nothing/],
    ['setInterval(() => console.log("hush-hush".repeat(9999)))', /printed too much/],
    ['console.log("hush-hush"); setInterval(() => {}, 1000)', /ended after 0.3 seconds/, 0.3],
  ])('%s fails the task unsent, and its output stays unseen', async (code, words, tokenTimeoutSeconds) => {
    const { send, gate, logLines } = await gated(() => true, {
      tokenCommand: tokenScript(code).tokenCommand,
      tokenTimeoutSeconds,
    });
    const task = await send('a');
    expect([task.metadata.errorCode, statusTextOf(task), gate.calls]).toEqual([
      'a2a_no_token',
      expect.stringMatching(words),
      [],
    ]);
    expect(JSON.stringify([task, logLines])).not.toContain('hush');
  });

  test.each([200, 400])(
    'its token is taken out of an error that quotes it, with status %d',
    async (status) => {
      const peer = await rawPeer(({ error }) =>
        error(-32602, `bad ${peer.calls[0].headers.authorization}`, status),
      );
      const { tokenCommand } = tokenScript('console.log("hush".repeat(500))');
      const { send, logLines } = await startRouter({ backend: a2aPeer({ url: peer.url, tokenCommand }) });
      const task = await send('a');
      expect(statusTextOf(task)).toContain('bad Bearer [secret]');
      expect(JSON.stringify([task, logLines])).not.toContain('hush');
    },
  );

  test.each([
    ['FAILED', 'bad Bearer [secret] [secret]'],
    ['REJECTED', 'bad Bearer [secret] [secret]'],
    ['AUTH_REQUIRED', 'bad Bearer [secret] [secret]'],
    ['COMPLETED', 'bad Bearer token-number-1 token-number-1-and-more'],
  ])('a task that is %s and quotes the request says "%s"', async (state, words) => {
    vi.stubEnv('KEY', 'token-number-1-and-more');
    const peer = await rawPeer(({ result }) => {
      const { authorization, key } = peer.calls[0].headers;
      const message = { parts: [{ text: `bad ${authorization} ${key}` }] };
      result({ task: { id: 't', status: { state: `TASK_STATE_${state}`, message } } });
    });
    const { tokenCommand } = tokenScript();
    const backend = a2aPeer({ url: peer.url, tokenCommand, headersEnv: { Key: 'KEY' } });
    const task = await (await startRouter({ backend })).send('a');
    expect(JSON.stringify(task)).toContain(words);
    expect(JSON.stringify(task).includes('token-number')).toBe(state === 'COMPLETED');
  });

  test("gets its arguments as they are, and not the router's secrets", async () => {
    vi.stubEnv('KEY', KEY);
    vi.stubEnv('CLOUD_SECRET', 'its-own');
    const { tokenCommand } = tokenScript(
      'console.log([process.argv[2], process.env.KEY, process.env.CLOUD_SECRET].join())',
    );
    const { send, gate } = await gated(() => true, {
      tokenCommand: [...tokenCommand, '$HOME;*'],
      headersEnv: { Key: 'KEY' },
    });
    await send('a');
    expect(bearerOf(gate.calls[0].headers)).toBe('$HOME;*,,its-own');
  });

  test('that hangs holds up neither a cancel nor a stop, which ends it', async () => {
    const { tokenCommand, folder } = tokenScript(
      'fs.writeFileSync(`${__dirname}/pid`, `${process.pid}`); setInterval(() => {}, 1000)',
    );
    const { submit, cancel, router, gate } = await gated(() => true, {
      tokenCommand,
      tokenTimeoutSeconds: 3600,
    });
    const { id } = await submit('a');
    const pid = () => Number(readFileSync(join(folder, 'pid'), 'utf8'));
    await expect.poll(pid).toBeGreaterThan(0);
    const { status, metadata } = await cancel(id);
    expect([status.state, metadata.computationStopped, gate.calls]).toEqual([
      'TASK_STATE_CANCELED',
      undefined,
      [],
    ]);
    await router.stop();
    await vi.waitFor(() => expect(() => process.kill(pid(), 0)).toThrow('ESRCH'), 30_000);
  });

  test('can come with a reload', async () => {
    const { url } = await gateway(
      (await echoPeer()).url,
      (headers) => bearerOf(headers) === 'token-number-1',
    );
    const stateDir = tempFolder();
    const configOf = (backend) => ({ stateDir, logLevel: 'silent', agents: { agent: { backend } } });
    const reread = async () => ({
      config: configOf(a2aPeer({ url, tokenCommand: tokenScript().tokenCommand })),
    });
    const router = await createRouter(configOf(echoBackend()), { reread });
    onTestFinished(() => router.stop());
    await router.reload();
    expect(answerOf((await router.send({ message: message('a') }, { agent: 'agent' })).task)).toBe('Re: a');
  });

  const coderIn = (workspace, sandbox) => ({
    backend: echoBackend({ describe: () => ({ workspace, sandbox }) }),
  });

  test('is refused where an agent may write it, by the start and by doctor', async () => {
    const { tokenCommand, folder, runs } = tokenScript();
    const agents = (sandbox) => ({
      agent: { backend: a2aPeer({ url: NOWHERE, tokenCommand }) },
      coder: coderIn(folder, sandbox),
    });
    const refusal = /agents\.agent\.backend\.tokenCommand: would run outside the sandbox/;
    await expect(startRouter(undefined, { agents: agents('workspace-write') })).rejects.toThrow(refusal);
    expect(await doctor({ url: NOWHERE, tokenCommand }, { coder: coderIn(folder) })).toMatchObject([
      { ok: false, message: expect.stringMatching(refusal) },
    ]);
    await startRouter(undefined, { agents: agents('read-only') });
    expect(runs()).toBe(0);
  });

  test('is not run once it has come within the reach of an agent', async () => {
    const { tokenCommand, folder, runs } = tokenScript();
    const link = join(tempFolder(), 'token.cjs');
    const agents = {
      agent: { backend: a2aPeer({ url: NOWHERE, tokenCommand: [process.execPath, link] }) },
      coder: coderIn(folder),
    };
    const { send } = await startRouter(undefined, { agents });
    symlinkSync(tokenCommand[1], link);
    expect([statusTextOf(await send('a')), runs()]).toEqual([expect.stringContaining('cannot be run'), 0]);
  });
});

describe('oauth', () => {
  test.each([
    ['streams', {}, 'SubscribeToTask'],
    ['is polled', { streaming: false }, 'GetTask'],
  ])(
    'an hour of a task that %s, and its cancel, never meet an expired token',
    async (_, peerOptions, follows) => {
      const { skip } = clock();
      const idp = await identityProvider({ seconds: 600 });
      let due = 0;
      // The clock jumps after a call has been judged, and so never between a call's token and its arrival.
      const judge = (headers) => idp.accepts(headers).finally(() => (skip(due), (due = 0)));
      const { submit, get, cancel, gate, peer } = await gated(
        judge,
        { oauth: idp.oauth, patienceSeconds: 7200 },
        { peer: peerOptions },
      );
      const { id } = await submit('hold');
      await expect.poll(async () => answerOf(await get(id))).toBe('Re: ');
      for (const issued of [2, 3]) {
        if (follows === 'GetTask') due = 1500;
        else {
          skip(1500);
          gate.cut();
        }
        const isRenewed = ({ method, headers }) =>
          method === follows && bearerOf(headers) === idp.issued[issued - 1];
        await expect.poll(() => gate.calls.some(isRenewed)).toBe(true);
      }
      skip(570);
      expect(statusTextOf(await cancel(id))).toBe('The task was canceled.');
      expect([idp.issued.length, gate.calls.filter(({ passed }) => !passed), peer.heard]).toEqual([
        4,
        [],
        ['hold'],
      ]);
    },
  );

  test('a revoked token is replaced, and a task is found again after a restart', async () => {
    const idp = await identityProvider();
    const first = await gated(idp.accepts, { oauth: idp.oauth });
    await first.send('a');
    await idp.revoke(idp.issued[0]);
    const { id } = await first.submit('hold');
    await expect.poll(async () => answerOf(await first.get(id))).toBe('Re: ');
    await first.router.stop();
    const { reach } = await first.start(first.stateDir);
    first.peer.release();
    expect([answerOf(await reach(id, 'COMPLETED')), first.peer.heard, idp.issued.length]).toEqual([
      'Re: hold',
      ['a', 'hold'],
      3,
    ]);
  });

  test('a provider that is down costs neither a good token nor a running task', async () => {
    const { skip } = clock();
    const idp = await identityProvider({ seconds: 600 });
    const { send, submit, get, reach, gate, peer } = await gated(idp.accepts, { oauth: idp.oauth });
    await send('a');
    idp.isDown = true;
    skip(541);
    const { id } = await submit('hold');
    await expect.poll(async () => answerOf(await get(id))).toBe('Re: ');
    skip(60);
    gate.cut();
    await expect.poll(async () => (await get(id)).metadata.bridgeState).toBe('outcome_unknown');
    expect(statusTextOf(await send('b'))).toMatch(/^A2A_NO_TOKEN: .*nothing was sent.*503/);
    idp.isDown = false;
    peer.release();
    expect([answerOf(await reach(id, 'COMPLETED')), peer.heard]).toEqual(['Re: hold', ['a', 'hold']]);
  });

  test('the secret can go in the body, with an audience', async () => {
    const idp = await identityProvider({ authMethod: 'client_secret_post' });
    const { send } = await gated(idp.accepts, { oauth: { ...idp.oauth, audience: 'billing' } });
    expect(answerOf(await send('a'))).toBe('Re: a');
    expect(idp.requests[0].headers.authorization).toBeUndefined();
    expect(idp.requests[0].form).toMatchObject({ client_secret: CLIENT_SECRET, audience: 'billing' });
  });

  test('works with a provider that does not decode Basic, and sends fields without a value', async () => {
    vi.stubEnv('SECRET', 'a_b-c.d~e');
    const token = {
      access_token: 'a',
      token_type: 'Bearer',
      expires_in: null,
      refresh_token: '',
      scope: null,
    };
    const provider = createServer(({ headers }, response) =>
      response
        .writeHead(headers.authorization === `Basic ${btoa('my-router:a_b-c.d~e')}` ? 200 : 401)
        .end(JSON.stringify(token)),
    );
    const oauth = { tokenUrl: await listening(provider), clientId: 'my-router', clientSecretEnv: 'SECRET' };
    const { send } = await gated((headers) => bearerOf(headers) === 'a', { oauth });
    expect(answerOf(await send('a'))).toBe('Re: a');
  });

  test('doctor names a wrong secret, and a token that the peer does not take', async () => {
    const idp = await identityProvider();
    const { url } = await gateway((await echoPeer()).url, idp.accepts);
    expect(await doctor({ url, oauth: idp.oauth })).toMatchObject([{ id: 'agent_card', ok: true }]);
    expect((await doctor({ url, oauth: { ...idp.oauth, scopes: [] } }))[1].message).toMatch(
      /refuses calls.*scopes/,
    );
    vi.stubEnv('CLIENT_SECRET', 'another');
    expect(await doctor({ url, oauth: idp.oauth })).toMatchObject([
      {
        id: 'peer_token',
        ok: false,
        code: 'A2A_NO_TOKEN',
        message: expect.stringContaining('401 invalid_client'),
      },
    ]);
  });

  test.each([
    [
      (response) => response.writeHead(400).end('{"error":"hush hush","error_description":"hush"}'),
      /with 400/,
    ],
    [(response) => response.writeHead(307, { location: '/hush' }).end(), /with 307/],
    [(response) => response.end('<p>hush'), /no bearer token/],
    [(response) => response.end('{"access_token":"hush","token_type":"DPoP"}'), /no bearer token/],
    [(response) => response.end('{"access_token":"hush\\nhush","token_type":"Bearer"}'), /no bearer token/],
    [(response) => response.destroy(), /broke off/],
    [(response) => response.write('{'), /did not answer in 0.2 seconds/, 0.2],
  ])(
    'a provider that gives no token is named, and not quoted (%#)',
    async (answer, words, tokenTimeoutSeconds) => {
      vi.stubEnv('S', 'secret');
      const tokenUrl = await listening(createServer((_, response) => answer(response)));
      const oauth = { tokenUrl, clientId: 'a', clientSecretEnv: 'S' };
      const { send, logLines } = await startRouter({
        backend: a2aPeer({ url: NOWHERE, oauth, tokenTimeoutSeconds }),
      });
      const task = await send('a');
      expect([task.metadata.errorCode, statusTextOf(task)]).toEqual([
        'a2a_no_token',
        expect.stringMatching(words),
      ]);
      expect(JSON.stringify([task, logLines])).not.toContain('hush');
    },
  );
});
