import { advise, assume, type Check, demand, type Evidence } from '../check.js';
import { newId, type Session } from '../session.js';
import { watch } from '../waiting.js';
import { headersFor, type Reply } from '../wire/client.js';
import { callHttp } from '../wire/http.js';
import { at, type JsonObject, listAt, textAt } from '../wire/json.js';
import { isSettled, stateOf } from '../wire/states.js';
import { graceOf } from '../wire/stream.js';
import { assumeTaken } from './push.js';

const STATE = /^(submitted|working|input-required|auth-required|completed|canceled|failed|rejected|unknown)$/;
const CONFIG = 'tasks/pushNotificationConfig';

const isOpen = (task: unknown): boolean => /^(submitted|working)$/.test(stateOf(task));

function messageOf({ server }: Session, prompt: 'complete' | 'long' = 'complete'): JsonObject {
  return {
    kind: 'message',
    messageId: newId(),
    role: 'user',
    parts: [{ kind: 'text', text: server.prompts[prompt] }],
  };
}

function demandOldTask(task: unknown, seen: Evidence): void {
  demand(at(task, 'kind') === 'task' && textAt(task, 'id'), 'a bare task with kind "task"', seen);
  demand(STATE.test(stateOf(task)), 'a state of 0.3, such as "completed"', seen);
  const history = listAt(task, 'history');
  for (const message of history)
    demand(/^(user|agent)$/.test(textAt(message, 'role')), 'the roles of 0.3', seen);
  for (const part of [...history, ...listAt(task, 'artifacts')].flatMap((owner) => listAt(owner, 'parts'))) {
    const kind = textAt(part, 'kind');
    demand(
      /^(text|data|file)$/.test(kind) && at(part, kind) !== undefined,
      'parts that are tagged with their kind',
      seen,
    );
  }
}

async function sendOld(session: Session, configuration: JsonObject, prompt?: 'long'): Promise<Reply> {
  const reply = await session.call('message/send', { message: messageOf(session, prompt), configuration });
  assume(at(reply.result, 'kind') !== 'message', 'the agent made no task of the prompt');
  return reply;
}

export const legacyChecks: Check<Session>[] = [
  {
    id: 'v03.card',
    section: '0.3 §5.5',
    level: 'MUST',
    title: 'The card that a 0.3 client gets has the fields that it reads',
    async run({ server }) {
      const reply = await callHttp({
        method: 'GET',
        url: server.url.href,
        headers: {},
        timeoutMs: server.timeoutMs,
      });
      for (const key of ['url', 'protocolVersion', 'preferredTransport']) {
        demand(textAt(reply.body, key), `a top-level ${key}`, reply);
      }
      for (const scheme of Object.values(at(reply.body, 'securitySchemes') ?? {})) {
        demand(textAt(scheme, 'type'), 'a type on every security scheme', reply);
      }
    },
  },
  {
    id: 'v03.send',
    section: '0.3 §7.1',
    level: 'MUST',
    title: 'A send blocks unless told otherwise, and its task has the form of 0.3',
    turns: 1,
    async run(session) {
      const reply = await sendOld(session, { historyLength: 5 });
      demandOldTask(reply.result, reply);
      const read = await session.call('tasks/get', { id: textAt(reply.result, 'id') });
      demandOldTask(read.result, read);
      session.demandError(
        await session.call('tasks/get', { id: newId() }),
        'TASK_NOT_FOUND',
        'an unknown task',
      );
      advise(!isOpen(reply.result), 'a send without "blocking" to wait', reply);
    },
  },
  {
    id: 'v03.stream',
    section: '0.3 §7.2',
    level: 'MUST',
    title: 'Events are tagged, and only the last status update is final',
    turns: 1,
    async run(session) {
      session.assumeCapability('streaming');
      const stream = await (await session.stream('message/stream', { message: messageOf(session) })).drain();
      assume(at(stream.events[0], 'kind') !== 'message', 'the agent made no task of the prompt');
      demandOldTask(stream.events[0], stream);
      const updates = stream.events.slice(1);
      for (const [index, update] of updates.entries()) {
        const kind = textAt(update, 'kind');
        demand(/^(status-update|artifact-update|task)$/.test(kind), 'a kind on every event', stream);
        if (kind === 'status-update' && index < updates.length - 1)
          demand(at(update, 'final') === false, 'final to be true on the last event only', stream);
      }
      advise(at(updates.at(-1), 'final') !== false, 'final to be true on the last event', stream);
      advise(stream.ended, 'the server to close the stream', stream);
    },
  },
  {
    id: 'v03.cancel',
    section: '0.3 §7.4',
    level: 'MUST',
    title: 'A send that does not block gives a task that can be canceled',
    needs: 'long',
    turns: 1,
    async run(session) {
      const started = await sendOld(session, { blocking: false }, 'long');
      const id = textAt(started.result, 'id');
      const reply = await session.call('tasks/cancel', { id });
      demand(isOpen(started.result), 'a task that is submitted or working', started);
      assume(!session.isError(reply, 'TASK_NOT_CANCELABLE'), 'the agent would not cancel the long task');
      demandOldTask(reply.result, reply);
      const look = () => session.call('tasks/get', { id });
      const ended = await watch(look, ({ result }) => !isOpen(result), session.server.timeoutMs);
      advise(stateOf(ended.result) === 'canceled', 'the state "canceled"', ended);
    },
  },
  {
    id: 'v03.push',
    section: '0.3 §7.5 to §7.8',
    level: 'MUST',
    title: 'Configs nest as in 0.3, and a webhook gets a 0.3 task',
    turns: 1,
    async run(session) {
      session.assumeCapability('pushNotifications');
      const hook = await session.server.webhook();
      const sent = await sendOld(session, { blocking: true, pushNotificationConfig: { url: hook.url } });
      assumeTaken(session, sent);
      demandOldTask(sent.result, sent);
      const taskId = textAt(sent.result, 'id');
      await watch(() => hook.deliveries.length, Boolean, graceOf(session.server.timeoutMs) * 3);
      demand(hook.deliveries.length > 0, 'a call of the webhook', sent);
      for (const delivery of hook.deliveries) demandOldTask(delivery.body, delivery);

      const pushNotificationConfig = { id: newId(), url: hook.url, authentication: { schemes: ['Bearer'] } };
      const set = await session.call(`${CONFIG}/set`, { taskId, pushNotificationConfig });
      assumeTaken(session, set);
      const address = {
        id: taskId,
        pushNotificationConfigId: textAt(set.result, 'pushNotificationConfig.id'),
      };
      const read = await session.call(`${CONFIG}/get`, address);
      for (const reply of [set, read]) {
        demand(
          textAt(reply.result, 'pushNotificationConfig.url') === hook.url,
          'a nested pushNotificationConfig',
          reply,
        );
      }
      const listed = await session.call(`${CONFIG}/list`, { id: taskId });
      demand(Array.isArray(listed.result) && listed.result.length > 0, 'an array of configs', listed);
      const deleted = await session.call(`${CONFIG}/delete`, address);
      demand(deleted.result === null, 'null as the result of a delete', deleted);
    },
  },
];

export const legacyRestChecks: Check<Session>[] = [
  {
    id: 'v03.rest',
    section: '0.3 §3.2.3',
    level: 'MUST',
    title: 'REST of 0.3 lives under /v1 and follows the old proto',
    turns: 1,
    async run({ server, client: { endpoint } }) {
      const message = { messageId: newId(), role: 'ROLE_USER', content: [{ text: server.prompts.complete }] };
      const reply = await callHttp({
        method: 'POST',
        url: `${endpoint.url.replace(/\/+$/, '')}/v1/message:send`,
        headers: { 'content-type': 'application/json', ...headersFor(endpoint) },
        body: JSON.stringify({ message, configuration: { blocking: true } }),
        timeoutMs: endpoint.timeoutMs,
      });
      const task = at(reply.body, 'task');
      const isAnswer = isSettled(stateOf(task)) || listAt(reply.body, 'message.content').length > 0;
      demand(isAnswer, 'a task that has ended, or a message with content', reply);
      for (const kept of listAt(task, 'history'))
        demand(listAt(kept, 'content').length > 0, '"content" for parts', reply);
    },
  },
];
