import { defineFactory, errors, isRecord, stateName, Type } from 'a2a-router';
import { httpEntry, HttpOptions, Port } from 'a2a-router/http';

const DEFAULT_PORT = 9930;

const Options = Type.Object({
  agent: Type.String({ description: 'The agent that gets the tasks.' }),
  port: Port({ default: DEFAULT_PORT, description: '0 picks a free port.' }),
  ...HttpOptions.properties,
});

/** Makes a task of each `POST /webhook` with `{ "text": "…" }`, once for each `X-Delivery-Id`. */
export default defineFactory(Options, ({ agent, port = DEFAULT_PORT, ...options }) =>
  httpEntry({
    ...options,
    name: 'webhook',
    port,
    agents: [agent],
    label: 'Webhook',
    path: '/webhook',
    routes(app, router) {
      app.post('/webhook', async (request, reply) => {
        const scope = request.scope(agent);
        const delivery = request.headers['x-delivery-id'];
        const text = isRecord(request.body) ? request.body.text : undefined;
        if (typeof delivery !== 'string' || delivery === '')
          throw errors.invalidParams({ path: 'X-Delivery-Id', message: 'is a required header.' });
        if (typeof text !== 'string')
          throw errors.invalidParams({ path: 'text', message: 'must be a string.' });

        // The router takes a message id once, so a sender's retry finds the task that it has made.
        const sent = await router.submit(
          { message: { messageId: `webhook:${delivery}`, role: 'ROLE_USER', parts: [{ text }] } },
          scope,
        );
        // A plugin may answer a message itself, and then there is no task.
        if (!('task' in sent)) return { reply: sent.message.parts };
        void reply.code(sent.repeated ? 200 : 202);
        return { taskId: sent.task.id, state: stateName(sent.task.status.state) };
      });
    },
  }),
);
