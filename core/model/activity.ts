import type { Static } from 'typebox';
import { Type } from './typebox.js';

/** A later activity with the same id is the same one, further on. */
const Step = { id: Type.String(), state: Type.Enum(['running', 'completed', 'failed', 'declined']) };

export const ACTIVITY_SCHEMAS = {
  command: Type.Object({
    kind: Type.Literal('command'),
    ...Step,
    command: Type.String(),
    exitCode: Type.Optional(Type.Integer()),
    /** The router keeps its last 4,000 characters. */
    output: Type.Optional(Type.String()),
    /** Set if the config runs it, and not the agent. */
    purpose: Type.Optional(Type.Enum(['setup', 'check'])),
  }),
  fileChange: Type.Object({ kind: Type.Literal('fileChange'), ...Step, paths: Type.Array(Type.String()) }),
  toolCall: Type.Object({ kind: Type.Literal('toolCall'), ...Step, name: Type.String() }),
  plan: Type.Object({
    kind: Type.Literal('plan'),
    steps: Type.Array(
      Type.Object({ text: Type.String(), state: Type.Enum(['pending', 'running', 'completed']) }),
    ),
  }),
};

/** The kinds of activity. A kit or a plugin adds its own by declaration merging, and the router stores those unchecked. */
export interface Activities {
  command: Static<typeof ACTIVITY_SCHEMAS.command>;
  fileChange: Static<typeof ACTIVITY_SCHEMAS.fileChange>;
  toolCall: Static<typeof ACTIVITY_SCHEMAS.toolCall>;
  plan: Static<typeof ACTIVITY_SCHEMAS.plan>;
}

/** Something that an agent does on its way to the result. A2A callers are not shown it. */
export type Activity = Activities[keyof Activities];

export interface ActivityUpdate {
  taskId: string;
  contextId: string;
  timestamp: string;
  activity: Activity;
}
