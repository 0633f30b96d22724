import type { TSchema } from 'typebox';
import {
  assertMatches,
  type CommitParticipant,
  errors,
  type SendScope,
  type Static,
  type Task,
  Type,
} from '../../../core/index.js';
import { readProtoJson } from './proto-json.js';

const Id = Type.String({ minLength: 1, maxLength: 256 });

/** It goes into a header. */
const HeaderText = Type.Refine(
  Type.String({ maxLength: 4096 }),
  (text) => /^[ -~]*$/.test(text),
  () => 'must be printable ASCII',
);

function isWebUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}

export const WebhookConfig = Type.Object({
  id: Type.Optional(Id),
  url: Type.Refine(
    Type.String({ maxLength: 2048 }),
    isWebUrl,
    () => 'must be an http or https URL with no password in it',
  ),
  token: Type.Optional(HeaderText),
  authentication: Type.Optional(Type.Object({ scheme: HeaderText, credentials: Type.Optional(HeaderText) })),
});

/** A config as A2A has it. */
export type Webhook = Static<typeof WebhookConfig> & { id: string; taskId: string };

export const NewWebhook = Type.Object({ taskId: Id, ...WebhookConfig.properties });
export const WebhookIds = Type.Object({ taskId: Id, id: Id });
export const WebhookQuery = Type.Object({
  taskId: Id,
  pageSize: Type.Optional(Type.Integer({ minimum: 0 })),
  pageToken: Type.Optional(Type.String()),
});

export function readParams<Schema extends TSchema>(schema: Schema, given: unknown): Static<Schema> {
  const params = readProtoJson(schema, given);
  assertMatches(schema, params, errors.invalidParams);
  return params;
}

export interface WebhookScope extends SendScope {
  /** The version of A2A that the caller speaks, and in which its webhook is called. */
  version: '1.0' | '0.3';
}

/** A2A's push notification operations, on params that have been checked. */
export interface Webhooks {
  create(params: Static<typeof NewWebhook>, scope: WebhookScope): Promise<Webhook>;
  get(params: Static<typeof WebhookIds>, scope: WebhookScope): Promise<Webhook>;
  list(
    params: Static<typeof WebhookQuery>,
    scope: WebhookScope,
  ): Promise<{ configs: Webhook[]; nextPageToken: string }>;
  delete(params: Static<typeof WebhookIds>, scope: WebhookScope): Promise<void>;
  /** Takes a config that comes with a message, and returns what stores it with that. */
  withMessage(config: Static<typeof WebhookConfig>, scope: WebhookScope): CommitParticipant;
}

declare module '../../../core/index.js' {
  interface Services {
    /** From `push-notifications`. Without it, `a2a-inbound` refuses webhooks. */
    webhooks: Webhooks;
    /** From `a2a-inbound`: a task as A2A 0.3 spells it. */
    a2aLegacy: { taskOf(task: Task): object };
  }
}
