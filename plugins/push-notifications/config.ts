import type { TSchema } from 'typebox';
import { readProtoJson } from '../../adapters/a2a-inbound/index.js';
import { errors, problemsOf, type Static, Type } from '../../core/index.js';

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

export const Webhook = Type.Object({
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
export type Webhook = Static<typeof Webhook> & { id: string; taskId: string };

export const CreateParams = Type.Object({ taskId: Id, ...Webhook.properties });
export const OneParams = Type.Object({ taskId: Id, id: Id });
export const ListParams = Type.Object({
  taskId: Id,
  pageSize: Type.Optional(Type.Integer({ minimum: 0 })),
  pageToken: Type.Optional(Type.String()),
});

export function read<Schema extends TSchema>(schema: Schema, given: unknown): Static<Schema> {
  const params = readProtoJson(schema, given);
  const [problem] = problemsOf(schema, params);
  if (problem) throw errors.invalidParams(problem);
  return params as Static<Schema>;
}
