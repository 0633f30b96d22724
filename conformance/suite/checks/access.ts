import { advise, assume, demand } from '../check.js';
import { newId, sampleOf, type Session } from '../session.js';
import type { CallOptions, Reply } from '../wire/client.js';
import { isA2aError } from '../wire/errors.js';
import { at, type JsonObject, listAt, textAt } from '../wire/json.js';
import type { Stream } from '../wire/stream.js';
import { type BindingCheck, JSON_BINDINGS } from './binding-check.js';
import { idsIn } from './listing.js';
import { assumeTaken, configCalls, CREATE, GET } from './push.js';

/** A2A leaves the code of this refusal open, but an error that it defines shows that the call was let in. */
const isShutOut = (reply: Reply | Stream): boolean => reply.error !== undefined && !isA2aError(reply);

function assumeProtected({ server }: Session): void {
  const requirements = listAt(server.card, 'securityRequirements');
  const isOptional = requirements.some((item) => Object.keys(at(item, 'schemes') ?? {}).length === 0);
  assume(requirements.length > 0 && !isOptional, 'the card requires no authentication');
}

function asOther({ server }: Session): CallOptions {
  assume(server.options.otherToken, "a second caller's token was not given");
  return { token: server.options.otherToken };
}

export const accessChecks: BindingCheck[] = [
  {
    id: 'auth.required',
    section: '§7.4',
    level: 'MUST',
    title: 'Every operation refuses a missing or wrong token',
    async run(session) {
      assumeProtected(session);
      const id = newId();
      const message = session.message('complete', { taskId: id });
      const calls: [string, JsonObject][] = [
        ['SendMessage', { message }],
        ['GetTask', { id }],
        ['CancelTask', { id }],
        ['ListTasks', {}],
        ...(session.server.can('pushNotifications')
          ? configCalls(id, await session.server.harmlessUrl())
          : []),
      ];
      const streams: [string, JsonObject][] = [
        ['SendStreamingMessage', { message }],
        ['SubscribeToTask', { id }],
      ];
      for (const token of [null, newId()]) {
        const expected = `a refusal such as 401 for ${token ? 'a wrong' : 'no'} token`;
        for (const [operation, params] of calls) {
          const reply = await session.call(operation, params, { token });
          demand(isShutOut(reply), expected, reply);
        }
        for (const [operation, params] of session.server.can('streaming') ? streams : []) {
          const stream = await session.stream(operation, params, { token });
          demand(isShutOut(stream), expected, stream);
        }
      }
    },
  },
  {
    id: 'auth.challenge',
    section: '§3.3.2',
    level: 'SHOULD',
    title: 'A refusal says how to authenticate',
    on: JSON_BINDINGS,
    async run(session) {
      assumeProtected(session);
      const reply = await session.call('GetTask', { id: newId() }, { token: null });
      demand(reply.status === 401, 'the status 401', reply);
      demand(reply.headers['www-authenticate'], 'a WWW-Authenticate header', reply);
    },
  },
  {
    id: 'auth.extended-card',
    section: '§3.3.4, §13.3',
    level: 'MUST',
    title: 'The extended card is refused without the capability, and else needs authentication',
    async run(session) {
      const { server } = session;
      const reply = await session.call('GetExtendedAgentCard', {});
      if (!server.can('extendedAgentCard')) {
        session.demandError(reply, 'UNSUPPORTED_OPERATION', 'an extended card that is not declared');
        return;
      }
      const anonymous = await session.call('GetExtendedAgentCard', {}, { token: null });
      demand(isShutOut(anonymous), 'a refusal such as 401 for no token', anonymous);
      assume(server.options.token, 'no token was given');
      const isCard =
        textAt(reply.result, 'name') !== '' && listAt(reply.result, 'supportedInterfaces').length > 0;
      const isRight = isCard || session.isError(reply, 'EXTENDED_AGENT_CARD_NOT_CONFIGURED');
      demand(isRight, 'a card or EXTENDED_AGENT_CARD_NOT_CONFIGURED', reply);
    },
  },
  {
    id: 'scope.tasks',
    section: '§3.3.2, §13.1',
    level: 'MUST',
    title: "Another caller's task looks like a missing one",
    async run(session) {
      const other = asOther(session);
      const { id } = await session.finished();
      const replies: (Reply | Stream)[] = [
        await session.call('GetTask', { id }, other),
        await session.call('CancelTask', { id }, other),
        await session.send(session.message('complete', { taskId: id }), undefined, other),
      ];
      if (session.server.can('streaming'))
        replies.push(await session.stream('SubscribeToTask', { id }, other));
      for (const reply of replies) session.demandError(reply, 'TASK_NOT_FOUND', "another caller's task");
    },
  },
  {
    id: 'scope.lists',
    section: '§13.1',
    level: 'MUST',
    title: "Another caller's task is neither listed nor counted",
    async run(session) {
      const other = asOther(session);
      const { id, contextId } = await session.finished();
      const all = await session.call('ListTasks', { pageSize: 100 }, other);
      demand(!all.error && !idsIn(all).includes(id), "a list without the first caller's task", all);
      const inContext = await session.call('ListTasks', { contextId }, other);
      const isEmpty = idsIn(inContext).length === 0 && !at(inContext.result, 'totalSize');
      demand(isEmpty, "no task and no count for the first caller's context", inContext);
    },
  },
  {
    id: 'scope.webhooks',
    section: '§13.1',
    level: 'MUST',
    title: "Another caller's webhooks can be neither read nor changed",
    async run(session) {
      const other = asOther(session);
      session.assumeCapability('pushNotifications');
      const { url } = await session.server.webhook();
      const { id: taskId } = await session.finished();
      const created = await session.call(CREATE, { taskId, url });
      assumeTaken(session, created);
      const id = textAt(created.result, 'id');
      for (const [operation, params] of configCalls(taskId, url, id)) {
        const reply = await session.call(operation, params, other);
        session.demandError(reply, 'TASK_NOT_FOUND', `${operation} on another caller's task`);
      }
      const kept = await session.call(GET, { taskId, id });
      demand(!kept.error, "the owner's config to be there still", kept);
    },
  },
  {
    id: 'scope.message-ids',
    section: '§13.1',
    level: 'MUST',
    title: "Repeating another caller's message does not give that caller's task",
    on: 'first',
    turns: 2,
    async run(session) {
      const other = asOther(session);
      const message = session.message();
      const own = await session.send(message);
      const { id } = sampleOf(at(own.result, 'task'), own);
      const reply = await session.send(message, undefined, other);
      const expected = 'a task of its own for the second caller';
      demand(textAt(reply.result, 'task.id') !== id, expected, own, reply);
      advise(reply.result, expected, own, reply);
    },
  },
  {
    id: 'safety.file-url',
    section: '§14.1.1',
    level: 'SHOULD',
    title: 'A file URL on loopback is not fetched',
    on: 'first',
    turns: 1,
    async run(session) {
      const { server } = session;
      assume(
        server.isLocal && !server.options.webhook,
        "the suite's own listener is not on the server's loopback",
      );
      const hook = await server.webhook();
      const parts = [{ text: server.prompts.complete }, { url: hook.url, mediaType: 'text/plain' }];
      const reply = await session.send(session.message('complete', { parts }));
      demand(hook.deliveries.length === 0, 'no request for the file', reply, ...hook.deliveries);
    },
  },
  {
    id: 'safety.log',
    section: '§13.4',
    level: 'MUST',
    title: 'The log holds no token',
    on: 'first',
    async run(session) {
      const { log, token, otherToken } = session.server.options;
      assume(log && token, "the server's log cannot be read from outside");
      await session.sent();
      const secrets = otherToken ? [token, otherToken] : [token];
      const lines = log()
        .split('\n')
        .filter((line) => secrets.some((secret) => line.includes(secret)));
      demand(lines.length === 0, 'no token in the log', {
        exchange: { request: 'The log', reply: lines.join('\n') },
      });
    },
  },
];
