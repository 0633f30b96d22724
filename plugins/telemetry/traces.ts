import { randomBytes } from 'node:crypto';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace as spans } from '@opentelemetry/api';
import { parseTraceParent, TraceState } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { AlwaysOnSampler, BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import {
  type AdmitRequest,
  isRecord,
  isTerminal,
  OPERATOR,
  type Task,
  type Router,
  type Settled,
  stateName,
  version,
} from '../../core/index.js';
import { activityAttributes, taskAttributes } from './attributes.js';

const EXPORT_MS = 3000;

/** A task's place in a trace. It is fixed when the task is made and kept in its metadata, so it outlasts a restart. */
interface SpanIds {
  /** Names the task's own span. */
  traceparent: string;
  parentSpanId?: string;
}

const randomHex = (bytes: number): string => randomBytes(bytes).toString('hex');

function spanIdsIn(task: Task | undefined): SpanIds | undefined {
  const { traceparent, parentSpanId } = isRecord(task?.metadata.trace) ? task.metadata.trace : {};
  if (typeof traceparent !== 'string') return undefined;
  return { traceparent, parentSpanId: typeof parentSpanId === 'string' ? parentSpanId : undefined };
}

function newSpanIds({ baggage, trace }: AdmitRequest): SpanIds {
  const parent = parseTraceParent(trace.traceparent ?? baggage.a2a_router_traceparent ?? '');
  const { traceId = randomHex(16), traceFlags = 1, spanId } = parent ?? {};
  return { traceparent: `00-${traceId}-${randomHex(8)}-0${traceFlags & 1}`, parentSpanId: spanId };
}

async function spanIdsOfAsking(
  router: Router,
  { caller, agent, contextId }: AdmitRequest,
): Promise<SpanIds | undefined> {
  const asking = (['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'] as const).map((status) =>
    router.listTasks({ contextId, status, pageSize: 1 }, { caller, agent }),
  );
  return spanIdsIn((await Promise.all(asking)).flatMap(({ tasks }) => tasks)[0]);
}

/** Exports each task once it has ended: a span with an event for each activity, and within it a span for each state. Returns the way to stop. */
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

  async function record(settled: Settled): Promise<void> {
    const { agent, task } = settled;
    const { id, status } = task;
    const ids = spanIdsIn(task);
    const own = parseTraceParent(ids?.traceparent ?? '');
    if (!own?.traceFlags || !isTerminal(status.state)) return;
    const changes = (await router.timeline({ id }, { caller: OPERATOR })).filter(
      ({ state }, at, all) => state !== all[at - 1]?.state,
    );
    const activities = await router.activities({ id }, { caller: OPERATOR });
    const times = changes.map(({ timestamp }) => new Date(timestamp));

    Object.assign(next, { traceId: own.traceId, spanIds: [own.spanId] });
    const parent = ids?.parentSpanId
      ? spans.setSpanContext(ROOT_CONTEXT, { ...own, spanId: ids.parentSpanId, isRemote: true })
      : ROOT_CONTEXT;
    const span = tracer.startSpan(
      `invoke_agent ${agent}`,
      { kind: SpanKind.SERVER, startTime: times[0], attributes: taskAttributes(settled) },
      parent,
    );
    // Past its limit of events, a span keeps the latest and counts the rest.
    for (const { activity, timestamp } of activities)
      span.addEvent(activity.kind, activityAttributes(activity), new Date(timestamp));
    for (const [at, { state }] of changes.slice(0, -1).entries())
      tracer
        .startSpan(stateName(state), { startTime: times[at] }, spans.setSpan(ROOT_CONTEXT, span))
        .end(times[at + 1]);
    if (status.state === 'TASK_STATE_FAILED' || status.state === 'TASK_STATE_REJECTED')
      span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(times.at(-1));
  }

  router.hooks.task.admit.tapPromise('telemetry', async (request) => {
    const ids =
      (request.isAnswer ? await spanIdsOfAsking(router, request) : undefined) ?? newSpanIds(request);
    const state = new TraceState(
      request.trace.tracestate ?? request.baggage.a2a_router_tracestate,
    ).serialize();
    request.metadata.trace = ids;
    request.baggage.a2a_router_traceparent = ids.traceparent;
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
