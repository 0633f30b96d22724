import { expect, test } from 'vitest';
import { payloadsOf } from './payloads.js';
import { shapeOf } from './shapes.js';

const url = 'https://a.example/';
const scopes = { read: 'Reads' };
const skill = { id: 's', name: 'S', description: '', tags: [] };

const made = (fields) => ({
  name: 'Café',
  description: 'D',
  version: '1',
  supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '0.3' }],
  capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true, extensions: [] },
  defaultInputModes: [],
  defaultOutputModes: [],
  skills: [skill],
  securitySchemes: {},
  securityRequirements: [],
  ...fields,
});
const served = (fields, version) => JSON.parse(JSON.stringify(shapeOf(made(fields), version).card));

const code = { authorizationUrl: url, tokenUrl: url, refreshUrl: url, scopes };
const client = { flows: { clientCredentials: { tokenUrl: url, scopes } }, oauth2MetadataUrl: url };

test.each([
  [
    { httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT' } },
    { type: 'http', scheme: 'Bearer', bearerFormat: 'JWT' },
  ],
  [
    { apiKeySecurityScheme: { location: 'header', name: 'K', description: 'D' } },
    { type: 'apiKey', in: 'header', name: 'K', description: 'D' },
  ],
  [
    { openIdConnectSecurityScheme: { openIdConnectUrl: url } },
    { type: 'openIdConnect', openIdConnectUrl: url },
  ],
  [{ mtlsSecurityScheme: {} }, { type: 'mutualTLS' }],
  [{ oauth2SecurityScheme: client }, { type: 'oauth2', ...client }],
  [
    { oauth2SecurityScheme: { flows: { authorizationCode: { ...code, pkceRequired: true } } } },
    { type: 'oauth2', flows: { authorizationCode: code } },
  ],
  [
    {
      oauth2SecurityScheme: { flows: { deviceCode: { deviceAuthorizationUrl: url, tokenUrl: url, scopes } } },
    },
    { type: 'oauth2', flows: {} },
  ],
])('the scheme %j is spelt for each version', (current, legacy) => {
  const schemeFor = (version) => served({ securitySchemes: { one: current } }, version).securitySchemes.one;
  expect(schemeFor('1.0')).toEqual(current);
  expect(schemeFor('0.3')).toEqual(legacy);
  // The Python SDK 1.x reads the 0.3 spelling here, and verifies the signature of the 1.0 one.
  const flows = current.oauth2SecurityScheme?.flows;
  expect(schemeFor(undefined)).toEqual({ ...current, ...legacy, flows });
});

test.each(['1.0', '0.3', undefined])(
  'a plugin may delete the security of a card, for version %s',
  (version) => {
    const deleted = { securitySchemes: undefined, securityRequirements: undefined };
    expect(served(deleted, version)).toEqual(served({}, version));
  },
);

test('the requirements of a card and of its skills are spelt for each version', () => {
  const securityRequirements = [
    { schemes: { a: { list: ['read'] }, b: {} } },
    { schemes: { c: { list: [] } } },
  ];
  const security = [{ a: ['read'], b: [] }, { c: [] }];
  const fields = { securityRequirements, skills: [{ ...skill, securityRequirements }] };
  for (const [version, expected] of [
    ['1.0', { securityRequirements }],
    ['0.3', { security }],
    [undefined, { securityRequirements, security }],
  ]) {
    const card = served(fields, version);
    expect({ securityRequirements: card.securityRequirements, security: card.security }).toEqual(expected);
    expect(card.skills).toEqual([{ ...skill, ...expected }]);
  }
});

test('a field that no version defines reaches only a client that names none', () => {
  const fields = { odd: 1, skills: [{ ...skill, odd: 2 }] };
  expect(JSON.stringify([served(fields, '1.0'), served(fields, '0.3')])).not.toContain('odd');
  expect(served(fields, undefined)).toMatchObject(fields);
});

test('each card is signed in the forms that the specification and the Python SDKs make of it', async () => {
  const extension = {
    uri: 'u',
    description: '',
    required: false,
    params: { n: [3, 1.5, 1e-7, null], s: '' },
  };
  const card = made({
    capabilities: { ...made().capabilities, extensions: [extension] },
    securitySchemes: { b: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
    securityRequirements: [{ schemes: { b: { list: [] } } }],
  });
  const payloadsFor = (version) => {
    const shape = shapeOf(card, version);
    return payloadsOf(shape.card, shape.views);
  };
  const specification =
    '{"capabilities":{"extendedAgentCard":true,"extensions":[{"params":{"n":[3,1.5,1e-7,null],"s":""},"uri":"u"}],"pushNotifications":false,"streaming":true},"defaultInputModes":[],"defaultOutputModes":[],"description":"D","name":"Café","securityRequirements":[{"schemes":{"b":{}}}],"securitySchemes":{"b":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}},"skills":[{"description":"","id":"s","name":"S","tags":[]}],"supportedInterfaces":[{"protocolBinding":"JSONRPC","protocolVersion":"0.3","url":"https://a.example/"}],"version":"1"}';
  // The output of a2a-python 1.1.0 and 0.3.26 for this card, the same whether or not they name their version.
  const python1 = String.raw`{"capabilities":{"extendedAgentCard":true,"extensions":[{"params":{"n":[3.0,1.5,1e-07]},"uri":"u"}],"pushNotifications":false,"streaming":true},"description":"D","name":"Caf\u00e9","securitySchemes":{"b":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}},"skills":[{"id":"s","name":"S"}],"supportedInterfaces":[{"protocolBinding":"JSONRPC","protocolVersion":"0.3","url":"https://a.example/"}],"version":"1"}`;
  const python03 = String.raw`{"capabilities":{"extensions":[{"params":{"n":[3,1.5,1e-07]},"required":false,"uri":"u"}],"pushNotifications":false,"streaming":true},"description":"D","name":"Caf\u00e9","securitySchemes":{"b":{"scheme":"Bearer"}},"skills":[{"id":"s","name":"S"}],"supportsAuthenticatedExtendedCard":true,"url":"https://a.example/","version":"1"}`;

  expect(await payloadsFor('1.0')).toEqual(expect.arrayContaining([specification, python1]));
  expect(await payloadsFor('0.3')).toContain(python03);
  expect(await payloadsFor(undefined)).toEqual(expect.arrayContaining([specification, python1, python03]));
});
