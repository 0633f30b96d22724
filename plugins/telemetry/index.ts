import { httpEntry, HttpOptions } from '../../adapters/kits/http/index.js';
import { ConfigError, defineFactory, type Plugin, Type, VariableName } from '../../core/index.js';

const Metrics = Type.Object(
  {
    port: Type.Integer({ minimum: 0, maximum: 65535, description: 'Serves /metrics on this port.' }),
    host: HttpOptions.properties.host,
    allowedHosts: HttpOptions.properties.allowedHosts,
    tokenEnv: HttpOptions.properties.tokenEnv,
  },
  { additionalProperties: false },
);

const Traces = Type.Object(
  {
    url: Type.Refine(
      Type.String({ description: 'Where to post OTLP over HTTP, such as http://127.0.0.1:4318/v1/traces.' }),
      (url) => /^https?:\/\//.test(url) && URL.canParse(url),
      () => 'must be a URL such as http://127.0.0.1:4318/v1/traces',
    ),
    tokenEnv: Type.Optional(
      VariableName({ description: "The environment variable that holds the collector's bearer token." }),
    ),
    serviceName: Type.Optional(Type.String({ minLength: 1, default: 'a2a-router' })),
  },
  { additionalProperties: false },
);

const Options = Type.Object({ metrics: Type.Optional(Metrics), traces: Type.Optional(Traces) });

export interface Telemetry extends Plugin {
  /** Where the metrics are, once it has started. */
  readonly url: string | undefined;
}

/**
 * Serves Prometheus metrics, and exports each task as OpenTelemetry spans within its caller's trace.
 *
 * @example
 * plugins: [telemetry({ metrics: { port: 9464 }, traces: { url: 'http://127.0.0.1:4318/v1/traces' } })]
 */
export const telemetry = defineFactory(Options, ({ metrics, traces }): Telemetry => {
  const http =
    metrics &&
    httpEntry({
      ...metrics,
      name: 'telemetry',
      label: 'Metrics',
      path: '/metrics',
      async routes(app, router) {
        const registry = (await import('./metrics.js')).measure(router);
        app.get('/metrics', async (_request, reply) =>
          reply.type(registry.contentType).send(await registry.metrics()),
        );
      },
    });
  let stopTracing: (() => Promise<void>) | undefined;
  return {
    name: 'telemetry',
    secrets: [
      ...(http?.secrets ?? []),
      traces?.tokenEnv,
      'OTEL_EXPORTER_OTLP_HEADERS',
      'OTEL_EXPORTER_OTLP_TRACES_HEADERS',
    ].flatMap((name) => name ?? []),
    opensPort: http !== undefined,
    get url() {
      return http?.url && `${http.url}/metrics`;
    },
    async setup(router, host) {
      if (!metrics && !traces)
        throw new ConfigError([{ path: '', message: 'Give metrics, traces or both.' }]);
      if (traces?.tokenEnv && !host.secret(traces.tokenEnv))
        throw new ConfigError([
          { path: 'traces.tokenEnv', message: `${traces.tokenEnv} is unset or empty.` },
        ]);
      await http?.setup(router, host);
    },
    async start(router, host) {
      if (traces) {
        const token = traces.tokenEnv && host.secret(traces.tokenEnv);
        stopTracing = (await import('./traces.js')).trace(router, { ...traces, token });
      }
      await http?.start(router, host);
    },
    check: (...given) => http?.check(...given) ?? [],
    async stop() {
      await Promise.all([http?.stop(), stopTracing?.()]);
    },
    facts: () => ({
      ...http?.facts(),
      ...(traces && { Traces: new URL(traces.url).origin }),
    }),
  };
});

export default telemetry;
