/** The part of the core that a client of the private socket needs. It loads no library, so a command starts quickly. */
export { type Deferred, deferred } from './deferred.js';
export {
  ConfigError,
  errors,
  hasCode,
  messageOf,
  publicError,
  RouterError,
  type RouterErrorOptions,
} from './errors.js';
export { linesOf } from './lines.js';
export { appendParts } from './log/snapshot.js';
export { textOf } from './model/parts.js';
export { isAsking, isSettled, isTerminal, stateName, TASK_STATES } from './model/states.js';
export { isRecord } from './model/json.js';
export { isInside, resolvePath } from './paths.js';
export { type Attachment, ControlClient } from './process/control-client.js';
export type { RouterInfo } from './process/control-protocol.js';
export * from './process/registry.js';
export { version } from './version.js';
