import { isRecord, RouterError } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { type CardInterface, type Endpoint, interfacesOf, preferredOf } from './card-interfaces.js';
import { type CardSecurity, securityOf } from './card-security.js';
import { field, type Fields, fieldsOf, quoted, recordsAt, textAt } from './fields.js';

export type { Endpoint };

/** What a card says of its agent. Any of it may be missing or wrong. */
export interface AgentFacts {
  name: string;
  version: string;
  description: string;
  streaming: boolean;
  pushNotifications: boolean;
  security: CardSecurity;
}

/** What is used of an Agent Card. */
export interface PeerCard extends AgentFacts {
  /** The name of each. */
  skills: string[];
  /** All that may be called. */
  endpoints: Endpoint[];
  preferred: Endpoint;
}

export function factsOf(card: Fields): AgentFacts {
  const capabilities = fieldsOf(card.capabilities);
  const has = (key: string): boolean =>
    field(capabilities, key) === true || textAt(capabilities, key) === 'true';
  return {
    name: textAt(card, 'name') ?? '',
    version: textAt(card, 'version') ?? '',
    description: textAt(card, 'description') ?? '',
    streaming: has('streaming'),
    pushNotifications: has('pushNotifications'),
    security: securityOf(card),
  };
}

/** Of the interfaces that cannot be called, the one that comes nearest tells the most. */
function whyUnusable(offered: CardInterface[]): RouterError {
  const foreign = offered.find(({ fault }) => fault === 'origin');
  if (foreign) {
    return new RouterError(
      'UNSAFE_AGENT_CARD',
      `The peer's Agent Card points to another origin, which is not followed: "${foreign.fields.url}" is ${quoted(foreign.given.url)}. If you trust that one, use its URL.`,
      { outcome: 'not-started' },
    );
  }
  const unaddressed = offered.find(({ fault }) => fault === 'url');
  if (unaddressed) return peerErrors.badCard(`has no URL in "${unaddressed.fields.url}".`);
  const [first] = offered;
  return peerErrors.badCard(
    `offers neither JSON-RPC nor HTTP+JSON nor gRPC: "${first?.fields.binding}" is ${quoted(first?.given.binding)}.`,
  );
}

/** Reads the card that was found at `cardUrl`. Only the origin of `home` may be called, and for gRPC its host. */
export function readCard(card: unknown, cardUrl: string, home = cardUrl): PeerCard {
  if (!isRecord(card)) throw peerErrors.badCard('is not a JSON object.');
  const offered = interfacesOf(card, cardUrl, home);
  const usable = offered.flatMap(({ endpoint }) => endpoint ?? []);
  const preferred = preferredOf(usable);
  if (!preferred) throw whyUnusable(offered);
  return {
    ...factsOf(card),
    skills: recordsAt(card, 'skills').flatMap(
      ([skill]) => textAt(skill, 'name') ?? textAt(skill, 'id') ?? [],
    ),
    endpoints: [
      ...new Map(usable.map((item) => [`${item.binding} ${item.version} ${item.url}`, item])).values(),
    ],
    preferred,
  };
}
