import { createHash, randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import type { Webhook, Webhooks, WebhookScope } from '../../adapters/index.js';
import { forms } from '../../adapters/kits/agent/index.js';
import {
  DEFAULT_CALLER,
  errors,
  type Host,
  type RecordChange,
  type Router,
  RouterError,
} from '../../core/index.js';
import { type Deliveries, keyOf } from './deliveries.js';
import type { Targets } from './targets.js';

const MAX_PER_TASK = 10;

const notFound = (): RouterError =>
  new RouterError('TASK_NOT_FOUND', 'The task has no webhook with this id.');

/** The four config methods. Each looks the task up first, so another caller's webhooks do not exist. */
export function webhooksFor(router: Router, host: Host, targets: Targets, deliveries: Deliveries): Webhooks {
  const configs = host.records<Webhook>('push-notifications/configs');
  const ofTask = async (taskId: string): Promise<Webhook[]> =>
    (await configs.list(`${taskId}/`)).map(([, webhook]) => webhook);

  const oneAtATime = pLimit(1);

  async function assertBelowLimit({ taskId, id }: Webhook): Promise<void> {
    if ((await ofTask(taskId)).filter((other) => other.id !== id).length >= MAX_PER_TASK)
      throw errors.invalidParams({
        path: 'taskId',
        message: `has ${MAX_PER_TASK} webhooks, which is the limit.`,
      });
  }

  /** Without `seq`, the task has ended and there is nothing to deliver. */
  const adding = (webhook: Webhook, seq: number | undefined, scope: WebhookScope): RecordChange[] => {
    const { version, caller = DEFAULT_CALLER, agent } = scope;
    const grant = { caller, agent, createdAt: new Date().toISOString() };
    const wantsForms = scope.extensions?.includes(forms.URI) && forms.areOfferedBy(router.describe(agent));
    return [
      ...(seq === undefined ? [] : [deliveries.adding({ webhook, version, wantsForms, seq, grant })]),
      configs.change(keyOf(webhook), () => webhook),
    ];
  };

  async function store(webhook: Webhook, seq: number | undefined, scope: WebhookScope): Promise<void> {
    await oneAtATime(async () => {
      await assertBelowLimit(webhook);
      await configs.commit(adding(webhook, seq, scope));
    });
    await deliveries.refresh(keyOf(webhook));
  }

  return {
    async create(params, scope) {
      const webhook = { id: randomUUID(), ...params };
      const { seq, ended } = await router.positionOf({ id: webhook.taskId }, scope);
      targets.checkUrl(webhook.url);
      await store(webhook, ended ? undefined : seq, scope);
      return webhook;
    },
    async get(ids, scope) {
      await router.positionOf({ id: ids.taskId }, scope);
      const webhook = await configs.get(keyOf(ids));
      if (!webhook) throw notFound();
      return webhook;
    },
    async list({ taskId, pageSize = 0, pageToken = '' }, scope) {
      await router.positionOf({ id: taskId }, scope);
      const rest = (await ofTask(taskId)).filter(
        ({ id }) => Buffer.compare(Buffer.from(id), Buffer.from(pageToken)) >= 0,
      );
      const size = pageSize || MAX_PER_TASK;
      return { configs: rest.slice(0, size), nextPageToken: rest[size]?.id ?? '' };
    },
    async delete(ids, scope) {
      await router.positionOf({ id: ids.taskId }, scope);
      const key = keyOf(ids);
      await configs.commit([deliveries.removing(key), configs.change(key, () => undefined)]);
      await deliveries.refresh(key);
    },
    withMessage(given, scope) {
      targets.checkUrl(given.url);
      // A repeat of the message must come to the same webhook. 0.3 knows one without an id by its task's.
      const urlId = createHash('sha256').update(given.url).digest('hex').slice(0, 32);
      const webhookOf = (taskId: string): Webhook => ({
        ...given,
        id: given.id ?? (scope.version === '0.3' ? taskId : urlId),
        taskId,
      });
      return {
        check: (taskId) => assertBelowLimit(webhookOf(taskId)),
        records: ({ taskId, seq }) => adding(webhookOf(taskId), seq, scope),
        async stored({ taskId, seq, repeated }) {
          const webhook = webhookOf(taskId);
          if (!repeated) await deliveries.refresh(keyOf(webhook));
          else if (!(await configs.get(keyOf(webhook)))) await store(webhook, seq, scope);
        },
      };
    },
  };
}
