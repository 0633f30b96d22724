/** `a2a-router/http`: the guarded server under every HTTP entry. */
export { isLoopback, unbracketed } from './loopback.js';
export { traceIn } from './trace.js';
