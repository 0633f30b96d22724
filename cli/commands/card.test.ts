import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { cardFor, listening } from '../../adapters/a2a-peer/peers.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { commandIn } from '../cli.fixture.js';

/** Runs the command on a server that has this card at `/v1/card`, and nothing else. */
async function show(cardAt, flags = [], token = undefined) {
  const server = createServer(({ url, headers }, response) => {
    if (token && headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const card = url === '/v1/card' ? cardAt(`http://${headers.host}/a2a`) : undefined;
    response.writeHead(card === undefined ? 404 : 200).end(JSON.stringify(card));
  });
  const url = await listening(server);
  const ran = await commandIn(tempFolder(), { TOKEN: 'a-made-up-token' }).run([
    'card',
    `${url}/v1/card`,
    ...flags,
  ]);
  return { ...ran, stdout: ran.stdout.replaceAll(url, 'URL') };
}

const skill = { id: 'refund', name: 'Refunds', description: 'Pays back.', tags: ['money'] };

test('shows a card, its skills, bindings and security', async () => {
  const { status, stdout } = await show((url) => ({
    ...cardFor(url),
    skills: [skill],
    securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } } },
    securityRequirements: [{ schemes: { key: {} } }],
  }));
  expect([status, stdout]).toEqual([
    0,
    `Name     peer
Version  1
About    A peer.
Card     URL/v1/card
Offers   streaming
Takes    text/plain
Gives    text/plain
Needs    key

Bindings
  JSONRPC  1.0  URL/a2a  the router calls this one

Skills
  Refunds  Pays back.

Security
  key  API key in the header X-Key

No problem found.
`,
  ]);
});

test('names each field that departs from A2A', async () => {
  const { status, stdout } = await show(
    () => ({
      ...cardFor('/a2a', { legacy: true, binding: 'jsonrpc' }),
      protocolVersion: '0.2.6',
      additionalInterfaces: [{ transport: 'SOAP', url: '/soap' }],
      name: undefined,
      capabilities: { streaming: 'true', push_notifications: true },
      skills: [skill, { ...skill, tags: undefined }],
      securitySchemes: { odd: { type: 'magic' } },
      security: [{ key: [] }],
    }),
    ['--json'],
  );
  const report = JSON.parse(stdout);
  expect([status, report]).toMatchObject([0, { ok: true, streaming: true, card: { url: '/a2a' } }]);
  expect(report.problems.map(({ level, field }) => `${level} ${field}`)).toEqual(
    [
      'url',
      'preferredTransport',
      'protocolVersion',
      'additionalInterfaces[0].transport',
      'name',
      'capabilities.streaming',
      'capabilities.pushNotifications',
      'skills[1].tags',
      'skills[1].id',
      'securitySchemes.odd',
      'security[0]',
    ].map((field) => `warning ${field}`),
  );
});

test.each([
  [
    cardFor('https://other.example'),
    1,
    /error +supportedInterfaces\[0\]\.url .*another origin.*cannot call/s,
  ],
  [{ name: 'peer', skills: [] }, 1, /error +url +is missing/],
  [undefined, 2, /A2A_NOT_FOUND/],
])('the card %j has the exit status %i', async (card, expected, words) => {
  const { status, stdout, stderr } = await show(() => card);
  expect([status, stdout + stderr]).toEqual([expected, expect.stringMatching(words)]);
});

test('sends the token, and says how to give one', async () => {
  const [without, given] = await Promise.all(
    [[], ['--token-env', 'TOKEN']].map((flags) => show(cardFor, flags, 'a-made-up-token')),
  );
  expect([without.status, without.stderr, given.status]).toEqual([
    2,
    expect.stringContaining('--token-env'),
    0,
  ]);
});

test("a peer's text stays text, on its own line", async () => {
  const text = '\u001b]0;title\u0007\u009b2J\u202e\r\nNo problem found.';
  const cardAt = (url) => ({
    ...cardFor(url),
    name: text,
    skills: [{ name: text }],
    securitySchemes: { [text]: {} },
  });
  const [plain, json] = await Promise.all([show(cardAt), show(cardAt, ['--json'])]);
  expect(plain.stdout + json.stdout).not.toMatch(/(?!\n)[\p{Cc}\u202e]|^No problem/mu);
  expect([plain.stdout, JSON.parse(json.stdout).name]).toEqual([
    expect.stringContaining('\\u001b]0;title'),
    text,
  ]);
});
