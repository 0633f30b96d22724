import { failedFinding, type Finding, hasCode, isRecord } from '../../core/index.js';
import { inboundErrors } from './errors.js';

const READ_MS = 5000;

async function jsonAt(url: string): Promise<Record<string, unknown>> {
  const response = await fetch(url, { signal: AbortSignal.timeout(READ_MS), redirect: 'manual' });
  const body = await response.json();
  return response.ok && isRecord(body) ? body : {};
}

/** Checks the entry at its own address: that it answers if its router runs, and else that its port is free. */
export async function checkEntry(host: string, port: number, running: boolean): Promise<Finding[]> {
  if (port === 0) return [];
  const local =
    { '0.0.0.0': '127.0.0.1', '::': '[::1]' }[host] ?? (/^[^[].*:|^:/.test(host) ? `[${host}]` : host);
  const url = `http://${local}:${port}`;
  const health = await jsonAt(`${url}/health`).catch((error: unknown) =>
    error instanceof Error && hasCode(error.cause, 'ECONNREFUSED') ? undefined : { service: undefined },
  );
  if (!running) {
    const message = `Nothing listens at ${url} yet. \`a2a-router start\` serves it.`;
    return [
      health
        ? failedFinding('port_free', inboundErrors.portInUse(`${local}:${port}`))
        : { id: 'port_free', ok: true, message },
    ];
  }
  if (health?.service !== 'a2a-router') {
    const message = `The router that runs does not answer at ${url}. Restart it, so that it takes these settings.`;
    return [{ id: 'gateway_health', ok: false, message }];
  }
  const { name } = await jsonAt(`${url}/.well-known/agent-card.json`);
  return [
    { id: 'gateway_health', ok: true, message: `The router answers at ${url}.` },
    typeof name === 'string'
      ? { id: 'agent_card', ok: true, message: `It serves the agent "${name}".` }
      : { id: 'agent_card', ok: false, message: "It serves no card. The router's log has the cause." },
  ];
}
