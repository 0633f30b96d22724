import { once } from 'node:events';
import { connect } from 'node:net';
import { failedFinding, type Finding, hasCode } from '../../../core/index.js';
import { httpErrors } from './errors.js';
import { addressOf, unbracketed } from './loopback.js';

const CONNECT_MS = 5000;
const LOOPBACK_OF: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** The host at which this machine reaches a server that listens on `host`. */
export function localHostOf(host: string): string {
  const name = unbracketed(host);
  return LOOPBACK_OF[name] ?? name;
}

async function probe(host: string, port: number): Promise<{ isOpen: boolean; failure?: unknown }> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(CONNECT_MS) });
  try {
    await once(socket, 'connect');
    return { isOpen: true };
  } catch (failure) {
    return hasCode(failure, 'ECONNREFUSED') ? { isOpen: false } : { isOpen: false, failure };
  } finally {
    socket.destroy();
  }
}

/** For `doctor`: the port is open if the router runs, and else free. */
export async function checkPort(host: string, port: number, running: boolean): Promise<Finding> {
  const address = addressOf(host, port);
  const { isOpen, failure } = await probe(host, port);
  if (running) {
    const message = isOpen
      ? `http://${address} takes connections.`
      : `The router that runs does not answer at http://${address}. Restart it, so that it takes these settings.`;
    return { id: 'port_open', ok: isOpen, message };
  }
  if (isOpen) return failedFinding('port_free', httpErrors.portInUse(address));
  if (failure) return failedFinding('port_free', httpErrors.cannotListen(address, failure));
  const message = `Nothing listens at http://${address} yet. \`a2a-router start\` serves it.`;
  return { id: 'port_free', ok: true, message };
}
