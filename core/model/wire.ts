import type { Static } from 'typebox';
import { Type } from './typebox.js';
import { TASK_STATES } from './states.js';

/** A2A 1.0 wire JSON. The router stores and passes data in this form only. */

export const TaskState = Type.Enum(TASK_STATES);
export type TaskState = Static<typeof TaskState>;

export const Metadata = Type.Record(Type.String(), Type.Unknown());
export type Metadata = Static<typeof Metadata>;

export const Id = Type.Refine(
  Type.String({ minLength: 1, maxLength: 256 }),
  (id) => !/[\p{Cc}\p{Cs}]/u.test(id),
  () => 'must not hold control characters',
);

const Base64 = Type.Refine(
  Type.String({ contentEncoding: 'base64' }),
  (text) => text.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(text.replace(/={1,2}$/, '')),
  () => 'must be base64',
);

const CONTENTS = ['text', 'raw', 'url', 'data'] as const;

export const Part = Type.Refine(
  Type.Object({
    text: Type.Optional(Type.String()),
    raw: Type.Optional(Base64),
    url: Type.Optional(Type.String()),
    data: Type.Optional(Type.Unknown()),
    filename: Type.Optional(Type.String()),
    mediaType: Type.Optional(Type.String()),
    metadata: Type.Optional(Metadata),
  }),
  (part) => CONTENTS.filter((content) => part[content] !== undefined).length === 1,
  () => 'must hold exactly one of text, raw, url and data',
);
export type Part = Static<typeof Part>;

export const Parts = Type.Array(Part, { minItems: 1, maxItems: 1000 });

export const Message = Type.Object({
  messageId: Id,
  role: Type.Enum(['ROLE_USER', 'ROLE_AGENT']),
  parts: Parts,
  contextId: Type.Optional(Id),
  taskId: Type.Optional(Id),
  metadata: Type.Optional(Metadata),
  extensions: Type.Optional(Type.Array(Type.String())),
  referenceTaskIds: Type.Optional(Type.Array(Type.String())),
});
export type Message = Static<typeof Message>;

export const Artifact = Type.Object({
  artifactId: Id,
  parts: Parts,
  name: Type.Optional(Type.String()),
  description: Type.Optional(Type.String()),
  metadata: Type.Optional(Metadata),
  extensions: Type.Optional(Type.Array(Type.String())),
});
export type Artifact = Static<typeof Artifact>;

/** Text, or the parts of a message. */
export const Content = Type.Union([Type.String(), Type.Object({ parts: Parts })]);
export type Content = Static<typeof Content>;

export const Skill = Type.Object({
  id: Type.String(),
  name: Type.String(),
  description: Type.String(),
  tags: Type.Array(Type.String()),
  examples: Type.Optional(Type.Array(Type.String())),
});
export type Skill = Static<typeof Skill>;

export interface TaskStatus {
  state: TaskState;
  timestamp: string;
  message?: Message;
}

export interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: Message[];
  metadata: Metadata;
}

export interface StatusUpdate {
  taskId: string;
  contextId: string;
  status: TaskStatus;
  metadata?: Metadata;
}

export interface ArtifactUpdate {
  taskId: string;
  contextId: string;
  artifact: Artifact;
  append?: boolean;
  lastChunk?: boolean;
}

export type SendResponse = { task: Task } | { message: Message };
export type StreamResponse =
  SendResponse | { statusUpdate: StatusUpdate } | { artifactUpdate: ArtifactUpdate };
