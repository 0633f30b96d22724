import type { LookupAddress } from 'node:dns';
import { lookup as systemLookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { RouterError } from '../../core/index.js';
import { unbracketed } from '../../adapters/kits/http/index.js';

export type Resolver = (hostname: string) => Promise<LookupAddress[]>;

const canonical = (host: string): string => {
  const bare = unbracketed(host.toLowerCase());
  return ipaddr.isValid(bare) ? ipaddr.process(bare).toString() : bare;
};

const refusal = (): RouterError =>
  new RouterError(
    'INVALID_PARAMS',
    "url points to a private address, which is not in the router's allowHosts.",
    { field: 'url' },
  );

/** Where webhooks may be: at public addresses, and at the hosts that the operator has listed. */
export class Targets {
  private readonly allowed: Set<string>;

  constructor(
    allowHosts: string[],
    private readonly resolve: Resolver = (hostname) => systemLookup(hostname, { all: true }),
  ) {
    this.allowed = new Set(allowHosts.map(canonical));
  }

  /** A URL that holds an address is never looked up, so it is judged here. */
  checkUrl(url: string): void {
    const host = canonical(new URL(url).hostname);
    if (ipaddr.isValid(host) && !this.mayReach(host)) throw refusal();
  }

  /** Judges a name by the very addresses that are then connected to, so that it cannot change in between. */
  readonly lookup: LookupFunction = (hostname, { all }, done) => {
    this.resolve(hostname).then(
      (found) => {
        const addresses = found.filter(
          ({ address }) => this.allowed.has(canonical(hostname)) || this.mayReach(address),
        );
        const [first] = addresses;
        if (!first) done(refusal(), []);
        else if (all) done(null, addresses);
        else done(null, first.address, first.family);
      },
      (error: unknown) => done(error as Error, []),
    );
  };

  private mayReach(address: string): boolean {
    return this.allowed.has(canonical(address)) || ipaddr.process(address).range() === 'unicast';
  }
}
