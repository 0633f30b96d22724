import { A2AService } from '@a2a-js/sdk/server/grpc';
import * as grpc from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { echoBackend } from '../../../core/router.fixture.js';
import { routerWithConsole } from '../../../plugins/console/console.fixture.js';
import { telemetry } from '../../../plugins/index.js';
import { mcpOutbound } from '../../index.js';
import { a2aInbound } from '../../a2a-inbound/index.js';

export const MCP_HEADERS = { accept: 'application/json, text/event-stream' };

/** A router with every kind of listener, and the URL of each. */
export async function everyListener({ host, plugins = [], agent, consoleOptions, stateDir } = {}) {
  const a2a = a2aInbound({ port: 0, grpcPort: 0, agents: ['agent'], host });
  const mcp = mcpOutbound({ port: 0, agents: ['agent'], host });
  let routerOfMcp;
  const { setup } = mcp;
  mcp.setup = (router, ...rest) => setup((routerOfMcp = router), ...rest);
  const metrics = telemetry({ metrics: { port: 0, host } });
  const backend = agent?.backend ?? echoBackend();
  const started = await routerWithConsole(
    { ...agent, backend },
    { plugins: [a2a, mcp, metrics, ...plugins], options: consoleOptions, stateDir },
  );
  const urls = {
    a2a: a2a.url,
    grpc: `http://${a2a.facts().gRPC}`,
    mcp: mcp.url,
    metrics: metrics.url,
    console: (await started.invite()).url,
  };
  return { ...started, backend, urls, routerOfMcp };
}

/** One gRPC call with exactly these bytes. Resolves with its status, whose `metadata` are the trailers. */
export function grpcCall(url, method, bytes, token) {
  const client = new grpc.Client(new URL(url).host, grpc.credentials.createInsecure());
  onTestFinished(() => client.close());
  const metadata = new grpc.Metadata();
  if (token) metadata.set('authorization', `Bearer ${token}`);
  const asIs = (value) => value;
  const call = client.makeServerStreamRequest(A2AService[method].path, asIs, asIs, bytes, metadata);
  return new Promise((resolve) =>
    call
      .on('error', () => {})
      .on('status', resolve)
      .resume(),
  );
}

/** A protobuf field that holds text or a message. */
export function field(number, ...content) {
  const bytes = Buffer.concat(content.map((piece) => Buffer.from(piece)));
  const length = [];
  for (let left = bytes.length; left > 0 || length.length === 0; left >>= 7)
    length.push((left & 127) | (left > 127 ? 128 : 0));
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...length]), bytes]);
}

/** A `SendMessageRequest` whose message has this one `Part`. */
export const protobufSend = (part, id = crypto.randomUUID()) =>
  field(2, field(1, id), [4 << 3, 1], field(5, part));
