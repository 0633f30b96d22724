import { randomBytes } from 'node:crypto';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace as spans } from '@opentelemetry/api';
import { parseTraceParent, TraceState } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { AlwaysOnSampler, BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import {
  type AdmitRequest,
  isTerminal,
  OPERATOR,
  type Router,
  type Settled,
  stateName,
  version,
} from '../../core/index.js';

const EXPORT_MS = 3000;

/** A task's place in a trace. It is fixed when the task is made and kept in its metadata, so it outlasts a restart. */
interface Place {
  /** Names the task's own span. */
  traceparent: string;
  parentSpanId?: string;
}

const randomHex = (bytes: number): string => randomBytes(bytes).toString('hex');

function newPlace({ baggage, trace }: AdmitRequest): Place {
  const parent = parseTraceParent(trace.traceparent ?? baggage.a2a_router_traceparent ?? '');
  const { traceId = randomHex(16), traceFlags = 1, spanId } = parent ?? {};
  return { traceparent: `00-${traceId}-${randomHex(8)}-0${traceFlags & 1}`, parentSpanId: spanId };
}

async function placeOfAsking(
  router: Router,
  { caller, agent, contextId }: AdmitRequest,
): Promise<Place | undefined> {
  const asking = (['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'] as const).map((status) =>
    router.listTasks({ contextId, status, pageSize: 1 }, { caller, agent }),
  );
  return (await Promise.all(asking)).flatMap(({ tasks }) => tasks)[0]?.metadata.trace as Place | undefined;
}

/** Exports each task once it has ended: a span, and within it one for each state. Returns the way to stop. */
export function trace(
  router: Router,
  options: { url: string; token?: string; serviceName?: string },
): () => Promise<void> {
  const { url, token, serviceName = 'a2a-router' } = options;
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  /** The ids for the span that is started next. */
  const next: { traceId: string; spanIds: string[] } = { traceId: '', spanIds: [] };
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ 'service.name': serviceName, 'service.version': version }),
    sampler: new AlwaysOnSampler(),
    idGenerator: {
      generateTraceId: () => next.traceId,
      generateSpanId: () => next.spanIds.pop() ?? randomHex(8),
    },
    spanProcessors: [
      new BatchSpanProcessor(new OTLPTraceExporter({ url, headers, timeoutMillis: EXPORT_MS })),
    ],
  });
  const tracer = provider.getTracer('a2a-router', version);

  async function record({
    caller,
    agent,
    task: { id, contextId, status, metadata },
  }: Settled): Promise<void> {
    const place = metadata.trace as Place | undefined;
    const own = parseTraceParent(place?.traceparent ?? '');
    if (!own?.traceFlags || !isTerminal(status.state)) return;
    const changes = (await router.timeline({ id }, { caller: OPERATOR })).filter(
      ({ state }, at, all) => state !== all[at - 1]?.state,
    );
    const times = changes.map(({ timestamp }) => new Date(timestamp));

    Object.assign(next, { traceId: own.traceId, spanIds: [own.spanId] });
    const parent = place?.parentSpanId
      ? spans.setSpanContext(ROOT_CONTEXT, { ...own, spanId: place.parentSpanId, isRemote: true })
      : ROOT_CONTEXT;
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agent,
      'gen_ai.conversation.id': contextId,
      'a2a.caller': caller,
      'a2a.task.id': id,
      'a2a.task.state': stateName(status.state),
      'error.type': typeof metadata.errorCode === 'string' ? metadata.errorCode : undefined,
    };
    const span = tracer.startSpan(
      `invoke_agent ${agent}`,
      { kind: SpanKind.SERVER, startTime: times[0], attributes },
      parent,
    );
    for (const [at, { state }] of changes.slice(0, -1).entries())
      tracer
        .startSpan(stateName(state), { startTime: times[at] }, spans.setSpan(ROOT_CONTEXT, span))
        .end(times[at + 1]);
    if (status.state === 'TASK_STATE_FAILED' || status.state === 'TASK_STATE_REJECTED')
      span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(times.at(-1));
  }

  router.hooks.task.admit.tapPromise('telemetry', async (request) => {
    const place = (request.isAnswer ? await placeOfAsking(router, request) : undefined) ?? newPlace(request);
    const state = new TraceState(
      request.trace.tracestate ?? request.baggage.a2a_router_tracestate,
    ).serialize();
    request.metadata.trace = place;
    request.baggage.a2a_router_traceparent = place.traceparent;
    if (state) request.baggage.a2a_router_tracestate = state;
  });
  const pending = new Set<Promise<void>>();
  router.hooks.task.settled.tapPromise('telemetry', (settled) => {
    const recording = record(settled).finally(() => pending.delete(recording));
    pending.add(recording);
    return recording;
  });

  return async () => {
    await Promise.allSettled(pending);
    await provider
      .shutdown()
      .catch((err: unknown) => router.log.warn({ err }, 'the last spans were not exported'));
  };
}
