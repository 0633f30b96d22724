import { BlockList, isIP } from 'node:net';
import { isLoopback, unbracketed } from '../loopback.js';

export const portOf = ({ port, protocol }: URL): number => Number(port || (protocol === 'https:' ? 443 : 80));

/** As curl has it, the lower-case name comes first. */
const valueOf = (name: string, env: NodeJS.ProcessEnv): string | undefined =>
  [env[name.toLowerCase()], env[name]].map((value) => value?.trim()).find(Boolean);

function isInRange(address: string, range: string): boolean {
  const family = isIP(address);
  const [, start = '', bits = family === 6 ? '128' : '32'] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(start) !== family || Number(bits) > (family === 6 ? 128 : 32)) return false;
  const type = family === 6 ? 'ipv6' : 'ipv4';
  const list = new BlockList();
  list.addSubnet(start, Number(bits), type);
  return list.check(address, type);
}

/** An entry of NO_PROXY is `*`, a domain, an address or a range, and may end in a port. */
function covers(entry: string, url: URL): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && Number(port) !== portOf(url)) return false;
  if (name === '*') return true;
  const host = unbracketed(url.hostname).replace(/\.$/, '');
  if (isIP(host)) return isInRange(host, unbracketed(name));
  return `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, '')}`);
}

/** The proxy through which `url` is reached, if any. To a proxy, loopback would be its own machine. */
export function proxyFor(url: URL, env = process.env): URL | undefined {
  const given = valueOf('HTTPS_PROXY', env);
  if (given === undefined || url.protocol !== 'https:' || isLoopback(url.hostname)) return undefined;
  const exempt =
    valueOf('NO_PROXY', env)
      ?.toLowerCase()
      .split(/[\s,]+/) ?? [];
  if (exempt.some((entry) => covers(entry, url))) return undefined;
  const proxy = given.includes('://') ? given : `http://${given}`;
  // The value is not quoted, since it may hold a password.
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy))
    throw new Error('HTTPS_PROXY is no http or https URL');
  return new URL(proxy);
}
