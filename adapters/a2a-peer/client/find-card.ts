import { hasCode, isRecord } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { interfacesOf, withoutSlash } from './card-interfaces.js';
import { field, type Fields } from './fields.js';

export interface FoundCard {
  json: unknown;
  url: string;
}

interface Place {
  url: string;
  /** Set where anything may answer, so that only such a card counts, and a failure says nothing of the peer. */
  guess?: (card: Fields) => boolean;
}

const isCardLike = (json: Fields): boolean =>
  ['supportedInterfaces', 'url', 'skills'].some((key) => field(json, key) !== undefined);

/** Where a card may be, in order. `url` is the peer's base URL, that of its card, or that of its calls. */
function placesOf(url: string, cardUrl: string | undefined): Place[] {
  if (cardUrl !== undefined) return [{ url: cardUrl }];
  const { origin, pathname, search } = new URL(url);
  const base = withoutSlash(origin + pathname);
  if (base.endsWith('.json') && base !== origin) return [{ url: base + search }];
  const wellKnown = ['agent-card.json', 'agent.json'].map((name) => ({
    url: `${base}/.well-known/${name}${search}`,
  }));
  if (base === origin) return wellKnown;

  // The host's own card may be that of another agent, who must not get this one's work.
  const ofHost = `${origin}/.well-known/agent-card.json`;
  const namesUrl = (card: Fields): boolean =>
    interfacesOf(card, ofHost, url).some(
      ({ endpoint }) => endpoint && withoutSlash(endpoint.url) === base + search,
    );
  return [...wellKnown, { url, guess: isCardLike }, { url: ofHost, guess: namesUrl }];
}

/** Gateways and web apps answer a path that they do not know with a refusal, a redirect or a page, as well as with 404. */
const MAY_BE_ELSEWHERE = ['A2A_NOT_FOUND', 'A2A_AUTH', 'A2A_HTTP', 'A2A_RPC_ERROR', 'A2A_INVALID_SSE'];

/** A card's own address may be down or busy for a while, which is not the same as having no card. */
const isPassing = (error: unknown): boolean =>
  ['A2A_UNREACHABLE', 'A2A_RATE_LIMITED', 'A2A_TIMEOUT', 'A2A_TRANSPORT_AMBIGUOUS'].some((code) =>
    hasCode(error, code),
  );

/** Tries each place of the card. If none has it, the first answer that says more than "not found" is the result. */
export async function findCard(
  getJson: (url: string) => Promise<unknown>,
  peerUrl: string,
  cardUrl?: string,
): Promise<FoundCard> {
  let first: Promise<FoundCard> | undefined;
  for (const { url, guess } of placesOf(peerUrl, cardUrl)) {
    const attempt = getJson(url).then((json) => ({ json, url }));
    try {
      const found = await attempt;
      if (isRecord(found.json) && (guess ?? isCardLike)(found.json)) return found;
      if (!guess) first ??= attempt;
    } catch (error) {
      if (!guess && !MAY_BE_ELSEWHERE.some((code) => hasCode(error, code))) throw error;
      const isTelling = guess
        ? url === peerUrl && (hasCode(error, 'A2A_AUTH') || isPassing(error))
        : !hasCode(error, 'A2A_NOT_FOUND');
      if (isTelling) first ??= attempt;
    }
  }
  if (!first) throw peerErrors.notFound();
  return first;
}
