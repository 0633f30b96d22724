import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect as connectTls, type SecureContext } from 'node:tls';
import type { Agent } from 'undici';
import { isRecord, messageOf } from '../../../../core/index.js';
import { unbracketed } from '../loopback.js';
import { portOf, proxyFor } from './proxy.js';

const CONNECT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;

/** No connection was made, which proves that no request was sent. The message says why, in a few words. */
export class ConnectError extends Error {
  override readonly name = 'ConnectError';
}

export interface ConnectOptions {
  /** The certificate authorities, for the server and for a proxy. @default Node's */
  secureContext?: SecureContext;
  /** @default 'http/1.1' */
  alpn?: 'http/1.1' | 'h2';
  /** Gives up the try, as its time limit does. */
  signal?: AbortSignal;
}

function reasonOf(error: unknown): string {
  if (error instanceof Error && error.name === 'AbortError') return 'ETIMEDOUT';
  return isRecord(error) && typeof error.code === 'string' ? error.code : messageOf(error);
}

async function dial(
  url: URL,
  options: ConnectOptions,
  signal: AbortSignal,
  tunnel?: Socket,
): Promise<Socket> {
  const { secureContext, alpn = 'http/1.1' } = options;
  const address = { host: unbracketed(url.hostname), port: portOf(url) };
  const servername = isIP(address.host) ? undefined : address.host;
  const isSecure = url.protocol === 'https:';
  const socket = isSecure
    ? connectTls({ ...address, servername, secureContext, ALPNProtocols: [alpn], socket: tunnel })
    : connect(address);
  // An error between two owners of the socket would end the process.
  socket.on('error', () => undefined);
  try {
    await once(socket, isSecure ? 'secureConnect' : 'connect', { signal });
    return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  } catch (error) {
    socket.destroy();
    tunnel?.destroy();
    throw error;
  }
}

async function tunnelTo(url: URL, proxy: URL, options: ConnectOptions, signal: AbortSignal): Promise<Socket> {
  const target = `${url.hostname}:${portOf(url)}`;
  const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: target, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
  let socket: Socket | undefined;
  try {
    socket = await dial(proxy, { secureContext: options.secureContext }, signal);
    const { statusCode = 0 } = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ method: 'CONNECT', path: target, headers, signal, createConnection: () => socket })
        .on('connect', resolve)
        .on('error', reject)
        .end();
    });
    if (statusCode < 200 || statusCode > 299) throw new Error(`HTTP status ${statusCode}`);
    return socket;
  } catch (error) {
    socket?.destroy();
    throw new ConnectError(`${reasonOf(error)} from the proxy ${proxy.host}`);
  }
}

/** Connects to the origin of `url`, by way of the proxy that the environment names. Every error is a `ConnectError`. */
export async function openConnection(url: URL, options: ConnectOptions = {}): Promise<Socket> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), CONNECT_MS);
  const signal = options.signal ? AbortSignal.any([late.signal, options.signal]) : late.signal;
  try {
    const proxy = proxyFor(url);
    return await dial(url, options, signal, proxy && (await tunnelTo(url, proxy, options, signal)));
  } catch (error) {
    throw new ConnectError(reasonOf(error));
  } finally {
    clearTimeout(timer);
  }
}

/**
 * For the `connect` option of undici's `Agent`. A `fetch` that could not connect has a `ConnectError` as its `cause`.
 *
 * @example
 * await fetch(url, { dispatcher: new Agent({ connect: outboundConnector() }) });
 */
export function outboundConnector(secureContext?: SecureContext): Agent.Options['connect'] {
  return ({ protocol, hostname, host = hostname }, done) => {
    openConnection(new URL(`${protocol}//${host}`), { secureContext }).then(
      (socket) => done(null, socket),
      (error: unknown) => done(new ConnectError(messageOf(error)), null),
    );
  };
}
