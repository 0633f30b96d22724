import { type Finding, isRecord } from '../../core/index.js';

const READ_MS = 5000;

async function jsonAt(url: string): Promise<Record<string, unknown>> {
  const response = await fetch(url, { signal: AbortSignal.timeout(READ_MS), redirect: 'manual' });
  const body = await response.json();
  return response.ok && isRecord(body) ? body : {};
}

/** For `doctor`: whether the router that runs answers at the entry's address, and with a card. */
export async function checkRunning(url: string): Promise<Finding[]> {
  const health = await jsonAt(`${url}/health`).catch(() => undefined);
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
