import { expect, test } from 'vitest';
import { identityOf, isIssuer } from './claims.js';
import { problemsIn } from './options.js';

const identify = (claims, options) =>
  identityOf(
    { aud: 'router', sub: 'alice', ...claims },
    { issuer: 'https://id.example', audience: 'router', callerPrefix: 'id:', ...options },
  );
const give = (...conditions) => conditions.map((condition, at) => ({ ...condition, agents: [`agent${at}`] }));

test.each([
  [
    'Keycloak',
    {
      aud: ['router', 'account'],
      scope: 'profile code',
      realm_access: { roles: ['dev'] },
      resource_access: { 'my.app': { roles: ['ops'] } },
    },
    give(
      { scope: 'code' },
      { claims: { 'realm_access.roles': 'dev' } },
      { claims: { 'resource_access.my.app.roles': 'ops' } },
    ),
  ],
  [
    'Auth0',
    {
      aud: ['router', 'https://id.example/userinfo'],
      scope: 'openid code',
      permissions: ['use:code'],
      'https://shop.example/roles': ['dev'],
    },
    give(
      { scope: 'code' },
      { claims: { permissions: 'use:code' } },
      { claims: { 'https://shop.example/roles': 'dev' } },
    ),
  ],
  [
    'Entra ID',
    { scp: 'User.Read code', roles: ['Dev'], tid: 't' },
    give({ scope: 'code' }, { claims: { roles: 'Dev', tid: 't' } }),
  ],
  [
    'Okta',
    { scp: ['openid', 'code'], groups: ['Dev Team'] },
    give({ scope: 'code' }, { claims: { groups: 'Dev Team' } }),
  ],
  [
    'Google',
    { hd: 'shop.example', email: 'a@shop.example', email_verified: true },
    give({ claims: { hd: 'shop.example' } }, { claims: { email: 'a@shop.example', email_verified: true } }),
  ],
])("%s's claims give agents", (_, claims, allow) => {
  expect(identify(claims, { allow })).toEqual({
    caller: 'id:alice',
    agents: allow.flatMap(({ agents }) => agents),
  });
});

test.each([
  [{ scope: 'code:read decode' }, { scope: 'code' }],
  [
    { scope: 'code', team: 'b' },
    { scope: 'code', claims: { team: 'a' } },
  ],
  [{ groups: 'not admin' }, { claims: { groups: 'admin' } }],
  [{ admin: 'true' }, { claims: { admin: true } }],
  [{}, { claims: { 'constructor.name': 'Object' } }],
  [{ email: 'a@shop.example', email_verified: false }, { claims: { email: 'a@shop.example' } }],
])('%j does not meet %j', (claims, rule) => {
  expect(() => identify(claims, { allow: [rule] })).toThrow('no scope or claim');
});

test('a rule without agents gives all, as does a config without rules', () => {
  const allow = [{ agents: ['a'] }, { scope: 'admin' }];
  const identities = [identify({}, { allow }), identify({ scope: 'admin' }, { allow }), identify({})];
  expect(identities.map(({ agents }) => agents)).toEqual([['a'], undefined, undefined]);
});

test.each([
  '',
  ' alice',
  'a\0',
  'a\nb',
  '\u001b[2J',
  'a\u202e',
  'a\ud800',
  'a'.repeat(256),
  7,
  ['alice'],
  null,
])('%j names no caller', (sub) => expect(() => identify({ sub })).toThrow('must name its caller'));

test.each([
  [true, false, true],
  ['true', false, true],
  [false, true, false],
  ['false', true, false],
  [undefined, false, false],
  [undefined, true, true],
])(
  'with email_verified %j and assumeEmailVerified %j, an address names a caller: %j',
  (verified, assumeEmailVerified, isTaken) => {
    const caller = () =>
      identify(
        { email: 'a@shop.example', email_verified: verified },
        { callerClaim: 'email', assumeEmailVerified },
      ).caller;
    if (isTaken) expect(caller()).toBe('id:a@shop.example');
    else expect(caller).toThrow('verified');
  },
);

test('a token that is bound to a key or a certificate is no bearer token', () => {
  expect(() => identify({ cnf: { jkt: 'thumbprint' } })).toThrow('DPoP');
  expect(() => identify({ cnf: { 'x5t#S256': 'thumbprint' } })).toThrow('certificate');
});

test.each([
  ['https://id.example/', 'https://id.example', true],
  ['https://id.example', 'https://id.example/', true],
  ['accounts.google.com', 'https://accounts.google.com', true],
  ['id.example', 'https://id.example', false],
  ['https://id.example/realms/b', 'https://id.example', false],
  [['https://id.example'], 'https://id.example', false],
])('the iss %j is of the issuer %s: %j', (iss, issuer, expected) => {
  expect(isIssuer(iss, issuer)).toBe(expected);
});

test.each([
  [undefined, ['allow']],
  [[{ claims: { hd: 'shop.example' } }, { scope: 'openid' }], ['allow']],
  [[{ claims: { hd: 'shop.example' } }], []],
])('for an issuer that serves everyone, the rules %j have the problems %j', (allow, paths) => {
  const options = { issuer: 'https://accounts.google.com/', audience: 'router', allow };
  expect(problemsIn(options, []).map(({ path }) => path)).toEqual(paths);
});
