import type { Card, Metadata } from '../../../core/index.js';

/** Plugins write a card in the shape of A2A 1.0. Every shape that is served comes from that one, here. */

export type Version = '1.0' | '0.3';

/** What the clients of each version make of a served card. */
export type Views = Partial<Record<Version, Metadata>>;

type Scheme = Card['securitySchemes'][string];
type Requirements = Card['securityRequirements'];

/** The fields that both versions spell alike. */
const SHARED = {
  card: [
    'name',
    'description',
    'version',
    'provider',
    'documentationUrl',
    'iconUrl',
    'defaultInputModes',
    'defaultOutputModes',
  ],
  capabilities: ['streaming', 'pushNotifications'],
  extension: ['uri', 'description', 'required', 'params'],
  skill: ['id', 'name', 'description', 'tags', 'examples', 'inputModes', 'outputModes'],
};

const SCHEME_KINDS = [
  'apiKeySecurityScheme',
  'httpAuthSecurityScheme',
  'oauth2SecurityScheme',
  'openIdConnectSecurityScheme',
  'mtlsSecurityScheme',
];

const pick = (from: object, keys: string[]): Metadata =>
  Object.fromEntries(Object.entries(from).filter(([key]) => keys.includes(key)));

const mapValues = <From, To>(from: Record<string, From>, to: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(from).map(([key, value]) => [key, to(value)]));

const unlessEmpty = <Some extends object>(some: Some): Some | undefined =>
  Object.keys(some).length > 0 ? some : undefined;

function sharedCapabilities({ capabilities }: Card): Metadata {
  const extensions = capabilities.extensions.map((extension) => pick(extension, SHARED.extension));
  return { ...pick(capabilities, SHARED.capabilities), extensions };
}

function currentCard(card: Card): Metadata {
  return {
    ...pick(card, SHARED.card),
    supportedInterfaces: card.supportedInterfaces,
    capabilities: { ...sharedCapabilities(card), extendedAgentCard: card.capabilities.extendedAgentCard },
    skills: card.skills.map((skill) => pick(skill, [...SHARED.skill, 'securityRequirements'])),
    securitySchemes: unlessEmpty(mapValues(card.securitySchemes, (scheme) => pick(scheme, SCHEME_KINDS))),
    securityRequirements: unlessEmpty(card.securityRequirements),
  };
}

function legacyScheme(scheme: Scheme): Metadata {
  const { apiKeySecurityScheme: apiKey, oauth2SecurityScheme: oauth } = scheme;
  const {
    httpAuthSecurityScheme: http,
    openIdConnectSecurityScheme: oidc,
    mtlsSecurityScheme: mtls,
  } = scheme;
  if (http) return { type: 'http', ...http };
  if (oidc) return { type: 'openIdConnect', ...oidc };
  if (mtls) return { type: 'mutualTLS', ...mtls };
  if (apiKey) return { type: 'apiKey', in: apiKey.location, ...pick(apiKey, ['name', 'description']) };
  if (!oauth) return { ...scheme };
  // 0.3 knows neither the device code flow nor `pkceRequired`.
  const { authorizationCode: code, clientCredentials, implicit, password } = oauth.flows;
  const authorizationCode = code && pick(code, ['authorizationUrl', 'tokenUrl', 'refreshUrl', 'scopes']);
  return { type: 'oauth2', ...oauth, flows: { authorizationCode, clientCredentials, implicit, password } };
}

const legacySecurity = (requirements: Requirements = []): object[] | undefined =>
  unlessEmpty(requirements.map(({ schemes }) => mapValues(schemes, ({ list = [] }) => list)));

function legacyCard(card: Card): Metadata {
  const interfaces = card.supportedInterfaces
    .filter(({ protocolVersion }) => protocolVersion === '0.3')
    .map(({ url, protocolBinding }) => ({ url, transport: protocolBinding }));
  return {
    ...pick(card, SHARED.card),
    protocolVersion: '0.3.0',
    url: interfaces[0]?.url,
    preferredTransport: interfaces[0]?.transport,
    additionalInterfaces: interfaces.length > 1 ? interfaces : undefined,
    capabilities: sharedCapabilities(card),
    supportsAuthenticatedExtendedCard: card.capabilities.extendedAgentCard || undefined,
    skills: card.skills.map((skill) => ({
      ...pick(skill, SHARED.skill),
      security: legacySecurity(skill.securityRequirements),
    })),
    securitySchemes: unlessEmpty(mapValues(card.securitySchemes, legacyScheme)),
    security: legacySecurity(card.securityRequirements),
  };
}

/** The Python SDK 1.x reads the 0.3 spelling of a scheme that has both, so that one has all the flows here. */
function mixedScheme(scheme: Scheme): Metadata {
  return { ...scheme, ...legacyScheme(scheme), ...scheme.oauth2SecurityScheme };
}

/** It also keeps the fields of a plugin's that neither version defines. */
function mixedCard(card: Card): Metadata {
  return {
    ...legacyCard(card),
    ...card,
    skills: card.skills.map((skill) => ({ ...skill, security: legacySecurity(skill.securityRequirements) })),
    securitySchemes: unlessEmpty(mapValues(card.securitySchemes, mixedScheme)),
    securityRequirements: unlessEmpty(card.securityRequirements),
  };
}

/** A2A has these as optional, so a plugin may have deleted them. */
function securityOf({ securitySchemes = {}, securityRequirements = [] }: Partial<Card>) {
  return { securitySchemes, securityRequirements };
}

/**
 * Strict clients refuse a field of another version, so one that names its version gets that version's fields only.
 * Released clients of both versions name none, and skip what they do not know.
 */
export function shapeOf(made: Card, asked: Version | undefined): { card: Metadata; views: Views } {
  const card = { ...made, ...securityOf(made) };
  const views = { '1.0': currentCard(card), '0.3': legacyCard(card) };
  return asked ? { card: views[asked], views: { [asked]: views[asked] } } : { card: mixedCard(card), views };
}
