import { isIPv4 } from 'node:net';

/** A host as `listen` takes it: an IPv6 address has no brackets there. */
export function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

/** Whether a host name or address can be reached from this machine only. */
export function isLoopback(host: string): boolean {
  const name = unbracketed(host.toLowerCase());
  return name === 'localhost' || name === '::1' || (isIPv4(name) && name.startsWith('127.'));
}

/** Whether credentials may go to this URL: it has TLS or stays on this machine, and holds none of its own. */
export function isSafeUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username, password } = new URL(text);
  return !username && !password && (protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname)));
}

/** `host:port` as a URL has it. */
export function addressOf(host: string, port: number): string {
  const name = unbracketed(host);
  return `${name.includes(':') ? `[${name}]` : name}:${port}`;
}
