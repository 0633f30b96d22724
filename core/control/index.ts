/**
 * The part of the core that a client of the private socket needs. So that a command starts quickly, it loads no library,
 * and is built into one file. A process may thus have two copies of it, so it keeps no state.
 */
export { ConfigError, errors, hasCode, messageOf, RouterError } from '../api/errors.js';
export { type Deferred, deferred } from '../model/deferred.js';
export { isRecord } from '../model/json.js';
export { outcomeOf, usageOf } from '../model/outcome.js';
export { appendParts, textOf } from '../model/parts.js';
export { isInside, resolvePath } from '../model/paths.js';
export { isAsking, isSettled, isTerminal, stateName, TASK_STATES } from '../model/states.js';
export { type Attachment, ControlClient } from './control-client.js';
export type { RouterInfo } from './control-protocol.js';
export { linesOf } from './lines.js';
export { version } from './version.js';
