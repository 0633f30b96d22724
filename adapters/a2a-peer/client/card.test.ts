import { describe, expect, test } from 'vitest';
import { peerErrors } from '../errors.js';
import { readCard } from './card.js';
import { reportOn } from './card-report.js';
import { findCard } from './find-card.js';
import { requestFor } from './requests.js';

const PEER = 'https://peer.example';
const wellKnown = (base) => `${base}/.well-known/agent-card.json`;
const current = (...listed) => ({
  supportedInterfaces: listed.map(([protocolBinding, protocolVersion, url = '/a2a']) => ({
    protocolBinding,
    protocolVersion,
    url,
  })),
});

describe('the endpoint', () => {
  test.each([
    ['/a2a', PEER, `${PEER}/a2a`],
    ['peer.example:443/a2a', PEER, `${PEER}/a2a`],
    ['http://peer.example/a2a', PEER, `${PEER}/a2a`],
    ['http://localhost:8000/', `${PEER}/agents/one`, `${PEER}/agents/one/`],
    ['http://localhost:8000/agents/one/rpc', `${PEER}/agents/one`, `${PEER}/agents/one/rpc`],
    ['http://0.0.0.0:8000/rpc', 'http://127.0.0.1:7000', 'http://127.0.0.1:7000/rpc'],
  ])('%s on the card of %s is %s', (url, base, expected) => {
    expect(readCard({ url }, wellKnown(base)).preferred.url).toBe(expected);
  });

  test.each([
    ['https://other.example/', wellKnown(PEER)],
    ['//other.example/', wellKnown(PEER)],
    ['https://peer.example:8443/', wellKnown(PEER)],
    ['http://127.0.0.1:8000/', wellKnown('http://127.0.0.1:7000')],
    ['http://localhost:8000/', `${PEER}/agents/one/card`],
    ['http://localhost:8000/', `${PEER}/.well-known/billing.json`],
  ])('%s on the card at %s is refused by name', (url, cardUrl) => {
    expect(() => readCard({ url }, cardUrl)).toThrow(
      `another origin, which is not followed: "url" is "${url}"`,
    );
  });

  test.each([
    ['peer.example:50051', 'https://peer.example:50051'],
    ['dns:///Peer.example:443', 'https://peer.example:443'],
    ['https://peer.example', 'https://peer.example:443'],
  ])('%s for gRPC is %s', (url, expected) => {
    expect(readCard(current(['GRPC', '1.0', url]), wellKnown(PEER)).preferred.url).toBe(expected);
  });

  test.each(['other.example:50051', 'http://peer.example:50051', 'localhost:50051'])(
    '%s for gRPC is refused',
    (url) => {
      expect(() => readCard(current(['GRPC', '1.0', url]), wellKnown(PEER))).toThrow(/another origin/);
    },
  );

  test.each([
    [
      'the first choice, in 1.0',
      current(['HTTP+JSON', '0.3'], ['JSONRPC', '1.0'], ['HTTP+JSON', '1.0']),
      'HTTP+JSON 1.0',
    ],
    ['not gRPC', current(['GRPC', '1.0', 'peer.example:1'], ['JSONRPC', '0.3']), 'JSONRPC 0.3'],
    ['not one of a later version', current(['JSONRPC', '2.0'], ['JSONRPC', '0.3']), 'JSONRPC 0.3'],
    ['1.0 if only a later version is named', { url: '/a2a', protocolVersion: '2.0' }, 'JSONRPC 1.0'],
    ["not 0.3's REST", current(['HTTP+JSON', '0.3'], ['JSONRPC', '0.3']), 'JSONRPC 0.3'],
    ['1.0 if a list of 1.0 names no version', current(['http_json']), 'HTTP+JSON 1.0'],
    ["that of 0.3 if 1.0's cannot be used", { ...current(['SOAP', '1.0']), url: '/a2a' }, 'JSONRPC 0.3'],
    ['one in snake case', { additional_interfaces: [{ transport: 'json-rpc', url: '/a2a' }] }, 'JSONRPC 0.3'],
  ])('is %s', (_, card, expected) => {
    const { binding, version } = readCard(card, wellKnown(PEER)).preferred;
    expect(`${binding} ${version}`).toBe(expected);
  });
});

test('the work on a card grows no faster than the card', () => {
  const url = `/a${'/'.repeat(2_000_000)}b`;
  const { preferred } = readCard({ url: `${url}//`, preferredTransport: 'HTTP+JSON' }, wellKnown(PEER));
  const request = requestFor({ method: 'CancelTask', params: { id: 't' } }, preferred);
  expect(request.url === `${PEER}${url}/v1/tasks/t:cancel`).toBe(true);

  const additionalInterfaces = Array.from({ length: 100 }, (_, n) => ({ transport: `other-${n}` }));
  const json = { protocolVersion: 'v'.repeat(100_000), additionalInterfaces };
  expect(JSON.stringify(reportOn({ json, url: wellKnown(PEER) })).length).toBeLessThan(200_000);
});

test('security is read in the spellings of 1.0 and of 0.3', () => {
  const flows = { clientCredentials: { tokenUrl: 'https://id.example/token' } };
  const cards = [
    {
      securitySchemes: {
        key: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } },
        token: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
        oauth: { oauth2SecurityScheme: { flows } },
      },
      securityRequirements: [{ schemes: { key: {}, oauth: { list: ['a2a'] } } }, {}],
    },
    {
      securitySchemes: {
        key: { type: 'apiKey', in: 'header', name: 'X-Key' },
        token: { type: 'http', scheme: 'bearer' },
        oauth: { type: 'oauth2', flows },
      },
      security: [{ key: [], oauth: ['a2a'] }, {}],
    },
  ];
  for (const card of cards) {
    expect(readCard({ url: '/', ...card }, wellKnown(PEER)).security).toEqual({
      schemes: [
        { name: 'key', type: 'apiKey', location: 'header', parameter: 'X-Key' },
        { name: 'token', type: 'http', scheme: 'bearer' },
        { name: 'oauth', type: 'oauth2', flows: ['clientCredentials'], tokenUrl: 'https://id.example/token' },
      ],
      requirements: [
        [
          { scheme: 'key', scopes: [] },
          { scheme: 'oauth', scopes: ['a2a'] },
        ],
        [],
      ],
    });
  }
});

describe('the card', () => {
  const card = { url: '/rpc' };
  async function find(path, served, otherwise = peerErrors.notFound()) {
    const get = async (url) => {
      const answer = served[url.slice(PEER.length)] ?? otherwise;
      if (answer instanceof Error) throw answer;
      return answer;
    };
    return (await findCard(get, PEER + path)).url.slice(PEER.length);
  }

  test.each([
    ['/', '/.well-known/agent.json'],
    ['/a2a/v1/card', '/a2a/v1/card'],
    ['/.well-known/agent-card.json?assistant_id=7', '/.well-known/agent-card.json?assistant_id=7'],
    ['/?assistant_id=7', '/.well-known/agent-card.json?assistant_id=7'],
    ['/rpc', '/.well-known/agent-card.json'],
  ])('of %s is found at %s, however the other places answer', async (path, place) => {
    const others = [
      undefined,
      peerErrors.unauthorized(403),
      peerErrors.garbled('it is not JSON'),
      { status: 'up' },
    ];
    for (const otherwise of others) expect(await find(path, { [place]: card }, otherwise)).toBe(place);
  });

  test('of the host is not taken for that of another of its agents', async () => {
    await expect(find('/agents/typo', { '/.well-known/agent-card.json': card })).rejects.toThrow(/404/);
  });

  test.each([
    [peerErrors.unauthorized(401), 'A2A_AUTH'],
    [peerErrors.broken('HTTP status 503'), 'A2A_TRANSPORT_AMBIGUOUS'],
    [peerErrors.http(405), 'A2A_NOT_FOUND'],
  ])('whose own address says %s is %s', async (error, code) => {
    await expect(find('/card', { '/card': error })).rejects.toMatchObject({ code });
  });
});
