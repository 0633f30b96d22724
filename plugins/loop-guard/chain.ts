import { type Baggage, matches, type Static, Type } from '../../core/index.js';

const KEY = 'a2a_router_chain';

const Chain = Type.Object({
  /** Each agent that the request has passed, as `name@router`. */
  hops: Type.Array(Type.String()),
  /** When the first of them was asked. */
  since: Type.Number(),
  /** Set while the request is on its way to an agent that may drop the chain; see `Rounds`. */
  round: Type.Optional(Type.Number()),
});
export type Chain = Static<typeof Chain>;

/** A chain that cannot be read counts as none: leaving it out is just as easy. */
export function chainIn(baggage: Baggage): Chain | undefined {
  const text = baggage[KEY];
  if (text === undefined) return undefined;
  try {
    const chain: unknown = JSON.parse(text);
    return matches(Chain, chain) ? chain : undefined;
  } catch {
    return undefined;
  }
}

export function putChain(baggage: Baggage, chain: Chain): void {
  baggage[KEY] = JSON.stringify(chain);
}
