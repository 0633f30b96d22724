import type { FastifyInstance } from 'fastify';
import { version } from '../../../core/index.js';
import type { Cards } from '../cards/cards.js';
import type { Handler } from '../handler/handler.js';
import type { Endpoint } from './call.js';
import { cardVersionOf, sendCard } from './card-reply.js';
import { serveJsonRpc } from '../json-rpc/json-rpc.js';
import { addRestRoutes } from '../rest/rest.js';

const CARD_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];
const PUBLIC = { config: { public: true } };

function addCardRoutes(app: FastifyInstance, cards: Cards, endpoint: Endpoint): void {
  const started = new Date().toUTCString();
  for (const cardPath of CARD_PATHS) {
    app.get(endpoint.path + cardPath, PUBLIC, async (request, reply) => {
      const card = await cards.public({ ...endpoint, host: request.host }, cardVersionOf(request));
      return sendCard(reply.header('last-modified', started), card, 'public');
    });
  }
}

export function addRoutes(app: FastifyInstance, handler: Handler, cards: Cards, agents: string[]): void {
  const endpoints = agents.flatMap((agent, at) =>
    [...(at === 0 ? [''] : []), `/agents/${agent}`].map((path) => ({ agent, path })),
  );

  app.get('/health', PUBLIC, async ({ host }) => {
    const { capabilities } = await cards.unsigned({ agent: agents[0] ?? '', host, path: '' });
    return { ok: true, service: 'a2a-router', version, capabilities };
  });
  const { signer } = cards;
  if (signer) app.get('/.well-known/jwks.json', PUBLIC, () => signer.keys);

  for (const endpoint of endpoints) {
    addCardRoutes(app, cards, endpoint);
    addRestRoutes(app, handler, endpoint);
    app.post(
      `${endpoint.path}/`,
      { config: { agent: endpoint.agent, binding: 'JSONRPC' } },
      (request, reply) => serveJsonRpc(handler, endpoint, request, reply),
    );
  }
}
