import { flattenedVerify, importJWK, type JWK } from 'jose';
import { stringify } from 'safe-stable-stringify';
import { isLoopback } from '../../../adapters/kits/http/index.js';
import { advise, assume, type Check, demand } from '../check.js';
import type { Server } from '../server.js';
import { at, isObject, keysAmong, listAt, parsed, textAt } from '../wire/json.js';

const SCHEME_KINDS = ['apiKey', 'httpAuth', 'oauth2', 'openIdConnect', 'mtls'].map(
  (kind) => `${kind}SecurityScheme`,
);

/** Required fields, and `optional` ones, are signed even where they hold a default value. */
const SIGNED_WHEN_EMPTY = new Set(
  `name description version supportedInterfaces capabilities defaultInputModes defaultOutputModes skills id tags
   url protocolBinding protocolVersion streaming pushNotifications extendedAgentCard documentationUrl iconUrl`.split(
    /\s+/,
  ),
);

const isDefault = (value: unknown): boolean =>
  value === '' || value === false || value === null || (Array.isArray(value) && value.length === 0);

function withoutDefaults(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutDefaults);
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(
    ([key, member]) => SIGNED_WHEN_EMPTY.has(key) || !isDefault(member),
  );
  return Object.fromEntries(
    kept.map(([key, member]) => [key, key === 'params' ? member : withoutDefaults(member)]),
  );
}

const headerOf = (signature: unknown): unknown =>
  parsed(Buffer.from(textAt(signature, 'protected'), 'base64url').toString());

function signaturesOf({ card }: Server): unknown[] {
  const signatures = listAt(card, 'signatures');
  assume(signatures.length > 0, 'the card is not signed');
  return signatures;
}

export const cardChecks: Check<Server>[] = [
  {
    id: 'card.published',
    section: '§5.7, §8.1, §14.3',
    level: 'MUST',
    title: 'The card is at its well-known path and has every required field',
    run({ card, cardReply, extensions }) {
      demand(cardReply.status === 200 && isObject(card), 'status 200 and a JSON object', cardReply);
      for (const key of ['name', 'description', 'version']) demand(textAt(card, key), `a ${key}`, cardReply);
      demand(isObject(card.capabilities), 'capabilities', cardReply);
      for (const key of ['supportedInterfaces', 'defaultInputModes', 'defaultOutputModes', 'skills']) {
        demand(listAt(card, key).length > 0, `at least one entry in ${key}`, cardReply);
      }
      for (const skill of listAt(card, 'skills')) {
        const isWhole = ['id', 'name', 'description', 'tags.0'].every((path) => textAt(skill, path));
        demand(isWhole, 'id, name, description and tags on every skill', cardReply);
      }
      for (const extension of extensions)
        advise(textAt(extension, 'uri'), 'a uri on every extension', cardReply);
    },
  },
  {
    id: 'card.interfaces',
    section: '§5.7, §8.3.1',
    level: 'MUST',
    title: 'Each interface has an address, a binding and a version',
    run({ card, cardReply }) {
      const interfaces = listAt(card, 'supportedInterfaces');
      for (const item of interfaces) {
        const [url, binding] = [textAt(item, 'url'), textAt(item, 'protocolBinding')];
        demand(binding, 'a protocolBinding on every interface', cardReply);
        demand(
          /^\d+\.\d+/.test(textAt(item, 'protocolVersion')),
          'a protocolVersion on every interface',
          cardReply,
        );
        const isHostAndPort = binding === 'GRPC' && /^[^/]+:\d+$/.test(url);
        demand(isHostAndPort || URL.canParse(url), `an absolute URL for ${binding}`, cardReply);
      }
      const hasCurrent = interfaces.some((item) => /^1\.0(\.|$)/.test(textAt(item, 'protocolVersion')));
      demand(hasCurrent, 'an interface of version 1.0', cardReply);
    },
  },
  {
    id: 'card.security',
    section: '§1.4, §4.5.1',
    level: 'MUST',
    title: 'Security schemes have the form of 1.0, and requirements name them',
    run({ card, cardReply }) {
      const schemes = at(card, 'securitySchemes') ?? {};
      const requirements = listAt(card, 'securityRequirements');
      demand(isObject(schemes), 'securitySchemes to be an object', cardReply);
      assume(Object.keys(schemes).length + requirements.length > 0, 'the card declares no security');
      for (const [name, scheme] of Object.entries(schemes)) {
        const isOneKind = keysAmong(scheme, SCHEME_KINDS).length === 1;
        demand(isOneKind, `the scheme "${name}" to hold one of ${SCHEME_KINDS.join(', ')}`, cardReply);
      }
      for (const requirement of requirements) {
        const named = at(requirement, 'schemes') ?? {};
        const isKnown = isObject(named) && Object.keys(named).every((name) => Object.hasOwn(schemes, name));
        advise(isKnown, 'securityRequirements to name declared schemes only', cardReply);
      }
      const isOnlyOld = listAt(card, 'security').length > 0 && requirements.length === 0;
      advise(!isOnlyOld, 'securityRequirements, since "security" belongs to 0.3', cardReply);
    },
  },
  {
    id: 'card.caching',
    section: '§8.6.1',
    level: 'SHOULD',
    title: 'The card has caching headers',
    run({ cardReply }) {
      demand(
        /max-age=\d/.test(String(cardReply.headers['cache-control'])),
        'Cache-Control: max-age',
        cardReply,
      );
      demand(cardReply.headers.etag, 'an ETag', cardReply);
    },
  },
  {
    id: 'card.signature-form',
    section: '§8.4.2',
    level: 'MUST',
    title: 'A signature is a JWS with alg, kid and typ',
    run(server) {
      for (const signature of signaturesOf(server)) {
        demand(textAt(signature, 'signature'), 'a signature value', server.cardReply);
        for (const key of ['alg', 'kid', 'typ']) {
          demand(textAt(headerOf(signature), key), `"${key}" in the protected header`, server.cardReply);
        }
      }
    },
  },
  {
    id: 'card.signature-valid',
    section: '§8.4.1',
    level: 'MUST',
    title: 'A signature covers the canonical form of the card as served',
    async run(server) {
      const signatures = signaturesOf(server);
      const { cardKey } = server.options;
      assume(cardKey, "the card's public key was not given");
      const canonical = stringify(withoutDefaults({ ...(server.card as object), signatures: [] })) ?? '';
      const payload = Buffer.from(canonical).toString('base64url');
      const verdicts = await Promise.allSettled(
        signatures.map(async (item) => {
          const key = await importJWK(cardKey as JWK, textAt(headerOf(item), 'alg'));
          const jws = { payload, protected: textAt(item, 'protected'), signature: textAt(item, 'signature') };
          return flattenedVerify(jws, key);
        }),
      );
      const isValid = verdicts.some(({ status }) => status === 'fulfilled');
      demand(isValid, 'a signature that the given key verifies', server.cardReply);
    },
  },
  {
    id: 'card.tls',
    section: '§7.1',
    level: 'MUST',
    title: 'An interface that is reached over a network uses TLS',
    run({ card, cardReply }) {
      const remote = listAt(card, 'supportedInterfaces')
        .filter((item) => textAt(item, 'protocolBinding') !== 'GRPC' && URL.canParse(textAt(item, 'url')))
        .map((item) => new URL(textAt(item, 'url')))
        .filter(({ hostname }) => !isLoopback(hostname));
      assume(remote.length > 0, 'every interface is on loopback');
      for (const { protocol, href } of remote) demand(protocol !== 'http:', `https for ${href}`, cardReply);
    },
  },
];
