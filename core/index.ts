export {
  type AskOptions,
  type Backend,
  type BackendDescription,
  type BackendEvent,
  type Content,
  defineBackend,
  type Extension,
  type Finding,
  type Model,
  type Sandbox,
  SANDBOXES,
  type Saved,
  type StopReason,
  type Turn,
} from './backend.js';
export {
  type AgentConfig,
  AgentSchema,
  checkConfig,
  ConfigSchema,
  defineConfig,
  MAX_SECONDS,
  type RouterConfig,
  stateDirOf,
} from './config.js';
export * from './client.js';
export type { ContextView } from './contexts.js';
export { createRouter, type RouterOptions, type RunningRouter } from './create-router.js';
export { type Diagnosis, diagnose, failedFinding } from './diagnose.js';
export { defineFactory, type Factory } from './factory.js';
export type {
  AdmitRequest,
  Card,
  Credentials,
  Finish,
  Hooks,
  Identity,
  Preparation,
  Settled,
  TaskRequest,
  TraceContext,
} from './hooks.js';
export type { ConfigSource, Host } from './host.js';
export type {
  Baggage,
  ContextKey,
  ContextRecord,
  LogEntry,
  Question,
  Sender,
  TaskRecord,
} from './log/records.js';
export { isLoopback, unbracketed } from './loopback.js';
export { mediaTypeOf } from './model/parts.js';
export { type Problem, problemsOf, problemsUnder, suggest } from './model/validation.js';
export {
  Artifact,
  type ArtifactUpdate,
  Message,
  Metadata,
  Part,
  type SendResponse,
  Skill,
  type StatusUpdate,
  type StreamResponse,
  type Task,
  TaskState,
  type TaskStatus,
} from './model/wire.js';
export { definePlugin, type Plugin } from './plugin.js';
export type { OperatorCommand, SocketService } from './process/attachments.js';
export { type Backup, backUp } from './process/backup.js';
export { hasOwnDatabase } from './process/state-folder.js';
export { type HandOver, handOver, readStoredTasks, withOwnStore } from './process/stored-tasks.js';
export { prune } from './pruning.js';
export type { JobOptions, Queue } from './queue.js';
export { DEFAULT_CALLER, ListParams, OPERATOR, type Scope, type TaskPage, TaskParams } from './queries.js';
export type { Admitted, Rider } from './admission.js';
export { baggageOf, type Router, SendParams, type SendScope, traceIn } from './router.js';
export { VariableName } from './secrets.js';
export type { Storage } from './storage.js';
export { PAGE_CHARACTERS, rowsOf } from './store/entry-rows.js';
export type {
  AdmissionFacts,
  AdmissionQuery,
  Change,
  ContextFilter,
  Receipt,
  RecordChange,
  Store,
  TaskCursor,
  TaskFilter,
} from './store/store.js';
export { FULL_LISTING_BYTES } from './store/store.js';
export { retryWhileStoreIsDown } from './store/retry.js';
export type { StoredItem } from './store/stored-items.js';
export { Watchers } from './store/watchers.js';
export type { Records } from './store/records.js';
export { default as Type, type Static } from 'typebox';
