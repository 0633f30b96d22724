/** The core's share of the `a2a-router` export. `docs/reference/api.md` describes each name. */
import { ListParams, SendParams, TaskParams } from './api/requests.js';
import { Skill } from './model/wire.js';

export type { Static } from 'typebox';
export { type Backend, defineBackend } from './api/backend.js';
export type * from './api/commands.js';
export { type AgentConfig, defineConfig, MAX_SECONDS, type RouterConfig } from './api/config.js';
export type { BackendDescription, Extension, Finding, Model } from './api/description.js';
export {
  ConfigError,
  errors,
  failedFinding,
  hasCode,
  messageOf,
  publicError,
  RouterError,
  type RouterErrorOptions,
} from './api/errors.js';
export type { ArtifactEvent, BackendEvent, StatusEvent } from './api/events.js';
export { defineFactory, type Factory, type Misconfigured, VariableName } from './api/factory.js';
export type {
  AdmitRequest,
  Ask,
  Card,
  Commit,
  Credentials,
  Finish,
  Hooks,
  Identity,
  Pending,
  PluginAnswer,
  Preparation,
  Review,
  Settled,
  TaskFacts,
  TaskRequest,
  TraceContext,
} from './api/hooks.js';
export type { ConfigSource, Host, OperatorCommand, SocketService } from './api/host.js';
export { definePlugin, type Plugin } from './api/plugin.js';
export type { RecordChange, Records } from './api/records.js';
export type { ConfigChange, LiveTask, Reloaded, ReloadOptions } from './api/reload.js';
export { DEFAULT_CALLER, OPERATOR } from './api/requests.js';
export type {
  Admitted,
  CommitParticipant,
  ListParams,
  ListQuery,
  OperatorScope,
  OperatorTask,
  Scope,
  SendParams,
  SendScope,
  TaskPage,
  TaskParams,
} from './api/requests.js';
export type { Contexts, Router, RunningRouter, TaskEvent, TaskQueries } from './api/router.js';
export type { ServiceRegistry, Services } from './api/services.js';
export type { AskOptions, Saved, StopReason, Turn } from './api/turn.js';
export { type Attachment, ControlClient } from './control/control-client.js';
export type { RouterInfo } from './control/control-protocol.js';
export { version } from './control/version.js';
export type { Reread, RouterOptions } from './members/plan.js';
export type { Activities, Activity, ActivityUpdate } from './model/activity.js';
export {
  type Baggage,
  baggageOf,
  type ContextKey,
  type ContextView,
  type Question,
  type Sender,
} from './model/context.js';
export { isRecord, measureJson } from './model/json.js';
export type { LogEvent } from './model/log-event.js';
export { type Outcome, outcomeOf, type Usage, usageOf } from './model/outcome.js';
export { appendParts, mediaTypeOf, NOT_STORED, textOf } from './model/parts.js';
export { isAsking, isSettled, isTerminal, stateName, TASK_STATES } from './model/states.js';
export { Type } from './model/typebox.js';
export { assertMatches, matches, type Problem, problemsOf, suggest } from './model/validation.js';
export type * from './model/wire.js';
export { retryWhileStoreIsDown } from './store/retry.js';

/** The TypeBox schemas of what a router takes. */
export const schemas = { SendParams, ListParams, TaskParams, Skill };
