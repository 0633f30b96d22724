import { advise, assume, demand } from '../check.js';
import { newId, sampleOf, type Session } from '../session.js';
import { lull, watch } from '../waiting.js';
import type { Webhook } from '../webhook-receiver.js';
import type { Reply } from '../wire/client.js';
import { at, type JsonObject, listAt, textAt } from '../wire/json.js';
import { demandEvent } from '../wire/shapes.js';
import { isTerminal, stateIn } from '../wire/states.js';
import { graceOf } from '../wire/stream.js';
import type { BindingCheck } from './binding-check.js';

export const CREATE = 'CreateTaskPushNotificationConfig';
export const GET = 'GetTaskPushNotificationConfig';
export const LIST = 'ListTaskPushNotificationConfigs';
export const DELETE = 'DeleteTaskPushNotificationConfig';

/** A call of each of the four config methods. */
export function configCalls(taskId: string, url: string, id = newId()): [string, JsonObject][] {
  return [
    [GET, { taskId, id }],
    [LIST, { taskId }],
    [CREATE, { taskId, url }],
    [DELETE, { taskId, id }],
  ];
}

/** A server does well to refuse a loopback webhook, and need not take one for a task that has ended. */
export function assumeTaken(session: Session, reply: Reply): void {
  const isDeclined =
    session.isError(reply, 'INVALID_PARAMS') || session.isError(reply, 'UNSUPPORTED_OPERATION');
  assume(!isDeclined, "the server refused the suite's webhook");
}

function webhookFor(session: Session, refusals?: number): Promise<Webhook> {
  session.assumeCapability('pushNotifications');
  return session.server.webhook(refusals);
}

/** Runs a task whose send carries this config. */
async function sendWith(session: Session, taskPushNotificationConfig: JsonObject) {
  const reply = await session.send(session.message(), { taskPushNotificationConfig });
  assumeTaken(session, reply);
  demand(!reply.error, 'a send with a webhook to be taken', reply);
  return sampleOf(at(reply.result, 'task'), reply);
}

const hasEnd = ({ deliveries }: Webhook): boolean => deliveries.some(({ body }) => isTerminal(stateIn(body)));

export const pushChecks: BindingCheck[] = [
  {
    id: 'push.not-offered',
    section: '§3.3.4',
    level: 'MUST',
    title: 'Without the capability, all four config methods are refused',
    async run(session) {
      assume(!session.server.can('pushNotifications'), 'the card declares pushNotifications');
      const url = await session.server.harmlessUrl();
      for (const [operation, params] of configCalls((await session.finished()).id, url)) {
        session.demandError(
          await session.call(operation, params),
          'PUSH_NOTIFICATION_NOT_SUPPORTED',
          operation,
        );
      }
    },
  },
  {
    id: 'push.configs',
    section: '§3.1.7 to §3.1.10',
    level: 'MUST',
    title: 'A config is created, read, listed and deleted, and a second delete changes nothing',
    async run(session) {
      const { url } = await webhookFor(session);
      const { id: taskId } = await session.finished();
      const created = await session.call(CREATE, { taskId, url });
      assumeTaken(session, created);
      const id = textAt(created.result, 'id');
      const isIt = (config: unknown): boolean =>
        textAt(config, 'id') === id && textAt(config, 'taskId') === taskId && textAt(config, 'url') === url;
      demand(id && isIt(created.result), 'a flat config with an id, the taskId and the url', created);
      const read = await session.call(GET, { taskId, id });
      demand(isIt(read.result), 'the config that was created', read);
      const listed = await session.call(LIST, { taskId });
      demand(listAt(listed.result, 'configs').some(isIt), 'the config among configs', listed);
      const deleted = await session.call(DELETE, { taskId, id });
      demand(!deleted.error, 'a delete to succeed', deleted);
      const again = await session.call(DELETE, { taskId, id });
      const after = await session.call(LIST, { taskId });
      demand(!listAt(after.result, 'configs').some(isIt), 'the deleted config to be gone', after);
      advise(!again.error, 'a second delete to succeed', again);
    },
  },
  {
    id: 'push.unknown',
    section: '§3.1.8, §3.3.2',
    level: 'MUST',
    title: 'An unknown task or config is not found',
    async run(session) {
      const { url } = await webhookFor(session);
      for (const [operation, params] of configCalls(newId(), url)) {
        const reply = await session.call(operation, params);
        if (operation === CREATE) assumeTaken(session, reply);
        session.demandError(reply, 'TASK_NOT_FOUND', `${operation} on an unknown task`);
      }
      const reply = await session.call(GET, { taskId: (await session.finished()).id, id: newId() });
      session.demandError(reply, 'TASK_NOT_FOUND', 'an unknown config');
    },
  },
  {
    id: 'push.delivers',
    section: '§4.3.3',
    level: 'MUST',
    title: "A webhook gets the task's events as StreamResponses, with its credentials",
    on: 'first',
    turns: 1,
    async run(session) {
      const hook = await webhookFor(session);
      const authentication = { scheme: 'Bearer', credentials: newId() };
      const sample = await sendWith(session, { url: hook.url, authentication });
      await watch(() => hook, hasEnd, graceOf(session.server.timeoutMs) * 3);
      demand(hook.deliveries.length > 0, 'a call of the webhook', sample);
      for (const delivery of hook.deliveries) {
        const { method, headers, body } = delivery;
        demand(method === 'POST', 'a POST', delivery);
        const isAuthorized = headers.authorization === `Bearer ${authentication.credentials}`;
        demand(isAuthorized, "Authorization with the config's scheme and credentials", delivery);
        demandEvent(body, delivery);
      }
      advise(hasEnd(hook), "a delivery of the task's end", sample, ...hook.deliveries.slice(-1));
      for (const delivery of hook.deliveries) {
        const isA2a = delivery.headers['content-type']?.startsWith('application/a2a+json');
        advise(isA2a, 'deliveries in application/a2a+json', delivery);
      }
    },
  },
  {
    id: 'push.stops',
    section: '§3.1.10',
    level: 'MUST',
    title: 'A deleted webhook is not called',
    on: 'first',
    needs: 'long',
    turns: 1,
    async run(session) {
      const [deleted, kept] = [await webhookFor(session), await webhookFor(session)];
      const { id: taskId } = await session.running();
      const created = await session.call(CREATE, { taskId, id: newId(), url: deleted.url });
      assumeTaken(session, created);
      await session.call(CREATE, { taskId, id: newId(), url: kept.url });
      const reply = await session.call(DELETE, { taskId, id: textAt(created.result, 'id') });
      await session.call('CancelTask', { id: taskId });
      await watch(() => kept, hasEnd, graceOf(session.server.timeoutMs));
      assume(hasEnd(kept), "a webhook that was kept did not hear of the task's end either");
      await lull();
      demand(!hasEnd(deleted), 'no delivery after the delete', reply, ...deleted.deliveries.slice(-1));
    },
  },
  {
    id: 'push.retries',
    section: '§13.2',
    level: 'SHOULD',
    title: 'A delivery that failed is tried again',
    on: 'first',
    turns: 1,
    async run(session) {
      const hook = await webhookFor(session, 1);
      await sendWith(session, { url: hook.url });
      const isRepeated = ({ deliveries: [first, ...later] }: Webhook): boolean =>
        later.some(({ body }) => JSON.stringify(body) === JSON.stringify(first?.body));
      await watch(() => hook, isRepeated, graceOf(session.server.timeoutMs) * 2);
      const [refused] = hook.deliveries;
      assume(refused, 'the webhook was never called');
      demand(isRepeated(hook), 'the refused event to come again', refused);
    },
  },
];
