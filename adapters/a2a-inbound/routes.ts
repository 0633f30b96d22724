import type { FastifyInstance } from 'fastify';
import { FastifySSEPlugin } from 'fastify-sse-v2';
import { type Router, version } from '../../core/index.js';
import { CAPABILITIES, cardOf } from './card.js';
import type { HttpEntry } from './http-entry.js';
import { serveJsonRpc } from './json-rpc.js';
import type { Options } from './options.js';

const CARD_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];

export function addRoutes(app: FastifyInstance, router: Router, options: Options, entry: HttpEntry): void {
  const agents = [...new Set(options.agents)];
  const places = agents.flatMap((agent, at) =>
    [...(at === 0 ? [''] : []), `/agents/${agent}`].map((path) => ({ agent, path })),
  );

  void app.register(FastifySSEPlugin, { retryDelay: false });
  app.get('/health', () => ({ ok: true, service: 'a2a-router', version, capabilities: CAPABILITIES }));
  for (const { agent, path } of places) {
    const name = (agent === agents[0] ? options.name : undefined) ?? agent;
    app.post(`${path}/`, async (request, reply) => {
      await serveJsonRpc(router, agent, request, reply);
      return reply;
    });
    for (const cardPath of CARD_PATHS) {
      app.get(path + cardPath, async ({ host }) => {
        const url = `${entry.publicUrl ?? `http://${host}`}${path}/`;
        const card = cardOf({
          name,
          url,
          backend: router.describe(agent),
          needsToken: entry.access.token !== undefined,
        });
        await router.hooks.card.promise(card, agent);
        return card;
      });
    }
  }
}
