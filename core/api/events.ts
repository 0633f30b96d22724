import type { Static } from 'typebox';
import { Type } from '../model/typebox.js';
import type { Activity } from '../model/activity.js';
import type { Usage } from '../model/outcome.js';
import { TERMINAL_STATES } from '../model/states.js';
import { Artifact, Content, Metadata } from '../model/wire.js';

export const ArtifactEvent = Type.Object({
  artifact: Artifact,
  /** Adds to the artifact of this id. Otherwise the event replaces it. */
  append: Type.Optional(Type.Boolean()),
  /** Finishes the artifact, for good. Until then its text is provisional. */
  lastChunk: Type.Optional(Type.Boolean()),
});
export type ArtifactEvent = Static<typeof ArtifactEvent>;

export const StatusEvent = Type.Object({
  status: Type.Object({
    /** WORKING by default. A terminal state ends the turn. */
    state: Type.Optional(Type.Enum(['TASK_STATE_WORKING', ...TERMINAL_STATES])),
    message: Type.Optional(Content),
    /** A code that says why there is no proof of the outcome. It holds for this status alone. */
    unknownCause: Type.Optional(Type.String()),
    /** The work was told to stop, and has not confirmed it. */
    mayStillRun: Type.Optional(Type.Boolean()),
  }),
  /** Merged into the task's metadata. */
  metadata: Type.Optional(Metadata),
  activity: Type.Optional(Type.Unsafe<Activity>(Type.Object({ kind: Type.String() }))),
  /** What the task has used so far, in all of its turns. */
  usage: Type.Optional(Type.Record(Type.String(), Type.Number({ minimum: 0 }))),
});
export type StatusEvent = Static<typeof StatusEvent>;

/** What a backend yields. An activity or a usage that comes alone counts as having an empty `status`. */
export type BackendEvent = ArtifactEvent | StatusEvent | { activity: Activity } | { usage: Usage };
