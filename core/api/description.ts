import type { Metadata, Skill } from '../model/wire.js';

export interface Model {
  id: string;
  /** The one that runs if `turn.settings` names none. */
  isDefault: boolean;
  efforts: string[];
  defaultEffort: string | undefined;
}

/** An A2A extension, as a card declares it. */
export interface Extension {
  uri: string;
  description: string;
  required?: boolean;
  params?: Metadata;
}

/** What a backend says of itself. A kit adds its own members by declaration merging. */
export interface BackendDescription {
  /** For the Agent Card. */
  description?: string;
  skills?: Skill[];
  /** Media types that `run` takes; the router refuses the rest. @default all */
  inputModes?: string[];
  /** @default ['text/plain'] */
  outputModes?: string[];
  extensions?: Extension[];
  /** The keys of `turn.settings` that it obeys, of `workspace`, `diff`, `model` and `reasoningEffort`. */
  settings?: string[];
  /** The models that it can be asked for. */
  models?: Model[];
  /** The folder that it works in, unless `turn.settings` names another. */
  workspace?: string;
  /** The agent's URL, if it has one. */
  endpoint?: string;
  /** Whatever the agent delegates carries `turn.baggage`, for certain. */
  passesBaggage?: boolean;
  /** While its agent works, it yields events or calls `turn.alive`. Only then has `stallSeconds` a default. */
  showsLife?: boolean;
  /** Shown to the operator at start, such as `{ Workspace: '/srv/shop' }`. */
  facts?: Record<string, string>;
}

/** The result of one read-only check. */
export interface Finding {
  id: string;
  ok: boolean;
  /** It is ok, but may not be what the user wants. */
  warning?: boolean;
  /** What was found and, if it is not ok, the fix. */
  message: string;
  /** The code of the error, if it is not ok. */
  code?: string;
  /** What was found, for programs. */
  details?: Metadata;
}
