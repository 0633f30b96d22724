import { hasCode, isRecord } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { field } from './fields.js';

export interface FoundCard {
  json: unknown;
  url: string;
}

/** Where a card may be, in order. `url` is the peer's base URL, or that of its card. */
export function cardUrlsOf(url: string, cardUrl?: string): string[] {
  if (cardUrl !== undefined) return [cardUrl];
  const { origin, pathname, search } = new URL(url);
  const base = origin + pathname.replace(/\/+$/, '');
  if (base.endsWith('.json')) return [base + search];
  const wellKnown = ['agent-card.json', 'agent.json'].map((name) => `${base}/.well-known/${name}${search}`);
  return base === origin ? wellKnown : [...wellKnown, url];
}

/** Gateways and web apps answer a path that they do not know with a refusal, a redirect or a page, as well as with 404. */
const MAY_BE_ELSEWHERE = ['A2A_NOT_FOUND', 'A2A_AUTH', 'A2A_HTTP', 'A2A_RPC_ERROR', 'A2A_INVALID_SSE'];

const isCardLike = (json: unknown): boolean =>
  isRecord(json) && ['supportedInterfaces', 'url', 'skills'].some((key) => field(json, key) !== undefined);

/** Tries each place of the card. If none has it, the first answer that says more than "not found" is the result. */
export async function findCard(
  getJson: (url: string) => Promise<unknown>,
  peerUrl: string,
  cardUrl?: string,
): Promise<FoundCard> {
  let first: Promise<FoundCard> | undefined;
  for (const [at, url] of cardUrlsOf(peerUrl, cardUrl).entries()) {
    // The URL may as well be that of the calls, and then its answer to a GET says nothing of the card.
    const isGuess = at > 0 && url === peerUrl;
    const attempt = getJson(url).then((json) => ({ json, url }));
    try {
      if (isCardLike((await attempt).json)) return await attempt;
      if (!isGuess) first ??= attempt;
    } catch (error) {
      if (!isGuess && !MAY_BE_ELSEWHERE.some((code) => hasCode(error, code))) throw error;
      if (isGuess ? hasCode(error, 'A2A_AUTH') : !hasCode(error, 'A2A_NOT_FOUND')) first ??= attempt;
    }
  }
  if (!first) throw peerErrors.notFound();
  return first;
}
