import { createHash } from 'node:crypto';
import type { FastifyInstance } from 'fastify';
import { version } from '../../core/index.js';
import type { Cards } from './cards.js';
import type { Handler } from './handler.js';
import type { Place } from './http-call.js';
import { serveJsonRpc } from './json-rpc.js';
import { addRestRoutes } from './rest.js';

const CARD_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];
const PUBLIC = { config: { public: true } };

function addCardRoutes(app: FastifyInstance, cards: Cards, place: Place): void {
  const started = new Date().toUTCString();
  for (const cardPath of CARD_PATHS) {
    app.get(place.path + cardPath, PUBLIC, async ({ host, headers }, reply) => {
      const card = await cards.of({ ...place, host });
      const etag = `"${createHash('sha256').update(JSON.stringify(card)).digest('base64url')}"`;
      void reply.headers({ etag, 'cache-control': 'max-age=300', 'last-modified': started });
      return headers['if-none-match']?.includes(etag) ? reply.code(304).send() : card;
    });
  }
}

export function addRoutes(app: FastifyInstance, handler: Handler, cards: Cards, agents: string[]): void {
  const places = agents.flatMap((agent, at) =>
    [...(at === 0 ? [''] : []), `/agents/${agent}`].map((path) => ({ agent, path })),
  );

  app.get('/health', PUBLIC, async ({ host }) => {
    const { capabilities } = await cards.unsigned({ agent: agents[0] ?? '', host, path: '' });
    return { ok: true, service: 'a2a-router', version, capabilities };
  });
  const { signer } = cards;
  if (signer) app.get('/.well-known/jwks.json', PUBLIC, () => signer.keys);

  for (const place of places) {
    addCardRoutes(app, cards, place);
    addRestRoutes(app, handler, place);
    app.post(`${place.path}/`, { config: { agent: place.agent } }, (request, reply) =>
      serveJsonRpc(handler, place, request, reply),
    );
  }
}
