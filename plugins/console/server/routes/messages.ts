import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import { type Router, type ServiceRegistry, Type } from '../../../../core/index.js';
import { contextNameOf, conversationOf, destinationOf } from '../../views/conversation/contexts.js';
import { exchangeOf } from '../../views/conversation/exchange.js';
import { FollowUp, NewMessage, Sending } from '../../views/conversation/sending.js';
import { checked, Named } from './checked.js';

/** Room for the files in base64, and for the text. */
const WITH_FILES = { bodyLimit: 16 * 1024 * 1024 };

const ForAgent = Type.Object({ agent: Type.String() });
const ForContext = Type.Object({ ...ForAgent.properties, context: Type.String() });
const ConversationQuery = Type.Object({
  ...ForContext.properties,
  caller: Type.String(),
  earlier: Type.Optional(Type.String({ pattern: '^\\d{1,15}$' })),
});

export function addMessageRoutes(api: HttpApp, router: Router, services: ServiceRegistry): void {
  const sending = new Sending(router, services);
  api.get('/offer', ({ query }) => sending.offer(checked(ForAgent, query).agent));
  api.get('/destination', ({ query }) => {
    const { agent, context } = checked(ForContext, query);
    return destinationOf(router, services, agent, contextNameOf(context) ?? '');
  });
  api.post('/messages', WITH_FILES, ({ body }) => sending.send(checked(NewMessage, body)));

  api.get('/conversation', ({ query }) => {
    const { caller, agent, context: contextId, earlier } = checked(ConversationQuery, query);
    return conversationOf(router, { caller, agent, contextId }, earlier ? Number(earlier) : undefined);
  });
  api.get('/tasks/:id/exchange', ({ params }) => exchangeOf(router, checked(Named, params).id));
  api.post('/replies', WITH_FILES, ({ body }) => sending.reply(checked(FollowUp, body)));
}
