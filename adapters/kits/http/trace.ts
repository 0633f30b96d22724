import type { Metadata, TraceContext } from '../../../core/index.js';

/** The trace context among a request's headers, or the like. */
export function traceIn({ traceparent, tracestate }: Metadata): TraceContext {
  return typeof traceparent === 'string'
    ? { traceparent, tracestate: typeof tracestate === 'string' ? tracestate : undefined }
    : {};
}
