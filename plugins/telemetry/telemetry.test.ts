import { expect, test, vi } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { rawPeer } from '../../adapters/a2a-peer/peers.fixture.js';
import { a2aInbound, a2aPeer } from '../../adapters/index.js';
import { mcpRouter } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { obligingBackend } from '../../conformance/suite/suite.fixture.js';
import { startRouter } from '../../core/router.fixture.js';
import { receiver } from '../push-notifications/receiver.fixture.js';
import { telemetry } from './index.js';

const [TRACE, CALLER] = ['0123456789abcdef'.repeat(2), 'fedcba9876543210'];
const traced = { traceparent: `00-${TRACE}-${CALLER}-01`, tracestate: 'shop=1' };

async function serveWith(plugins, backend = obligingBackend(), stateDir = undefined) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  return { ...(await startRouter({ backend }, { plugins: [entry, ...plugins], stateDir })), url: entry.url };
}

async function collector() {
  const { url, taken } = await receiver();
  const spans = () => taken.flatMap(({ body }) => body.resourceSpans[0].scopeSpans[0].spans);
  return { plugin: (options) => telemetry({ traces: { url, ...options } }), spans, taken };
}

const finishingPeer = () =>
  rawPeer(({ event, response }) => {
    event({
      task: {
        id: 't',
        contextId: 'c',
        status: { state: 'TASK_STATE_COMPLETED' },
        artifacts: [{ artifactId: 'a', parts: [{ text: 'done' }] }],
      },
    });
    response.end();
  });

test('the metrics count ended and open tasks, and questions', async () => {
  const plugin = telemetry({ metrics: { port: 0 } });
  const { send, submit, reach } = await serveWith([plugin]);
  await Promise.all([send('a'), send('b'), send('ask'), reach((await submit('hold')).id, 'WORKING')]);
  expect((await (await fetch(plugin.url)).text()).split('\n')).toEqual(
    expect.arrayContaining([
      'a2a_router_tasks_ended_total{agent="agent",state="completed"} 2',
      'a2a_router_tasks_ended_total{agent="agent",state="failed"} 0',
      'a2a_router_tasks_open{agent="agent",state="working"} 1',
      'a2a_router_tasks_open{agent="agent",state="input_required"} 1',
      'a2a_router_questions_total{agent="agent"} 1',
      'a2a_router_task_duration_seconds_count{agent="agent"} 2',
    ]),
  );
});

test('the metrics have the guards of an entry', async () => {
  await expect(serveWith([telemetry({ metrics: { port: 0, host: '0.0.0.0' } })])).rejects.toThrow(
    'needs a token',
  );
  vi.stubEnv('METRICS_TOKEN', 'a-token-for-metrics');
  const plugin = telemetry({ metrics: { port: 0, tokenEnv: 'METRICS_TOKEN' } });
  await serveWith([plugin]);
  expect((await fetch(plugin.url)).status).toBe(401);
});

test("a task is one span in its caller's trace, across a restart, and holds none of its text", async () => {
  vi.stubEnv('OTLP_TOKEN', 'a-token-for-spans');
  const { plugin, spans, taken } = await collector();
  const first = await serveWith([plugin()]);
  const { id } = await rpcClient(first.url, traced).send('ask');
  await first.router.stop();
  const second = await serveWith([plugin({ tokenEnv: 'OTLP_TOKEN' })], obligingBackend(), first.stateDir);
  await second.send('my private answer', { taskId: id });
  await second.router.stop();

  const root = spans().at(-1);
  expect(root).toMatchObject({ name: 'invoke_agent agent', traceId: TRACE, parentSpanId: CALLER });
  expect(
    spans()
      .filter(({ parentSpanId }) => parentSpanId === root.spanId)
      .map(({ name }) => name),
  ).toEqual(['submitted', 'working', 'input_required', 'submitted', 'working']);
  expect([taken[0].headers.authorization, /private|colour/.test(JSON.stringify(taken))]).toEqual([
    'Bearer a-token-for-spans',
    false,
  ]);
});

test('usage, an unknown outcome and activities reach the metrics and the span, without their text', async () => {
  const command = { kind: 'command', id: 'private-1', command: 'cat private' };
  function* run() {
    yield { activity: { kind: 'plan', steps: [{ text: 'private', state: 'running' }] } };
    yield { activity: { ...command, state: 'running' } };
    yield { activity: { ...command, state: 'failed', exitCode: 2, output: 'private' } };
    yield { activity: { kind: 'fileChange', id: '2', state: 'completed', paths: ['private'] } };
    yield { activity: { kind: 'toolCall', id: '3', state: 'declined', name: 'private' } };
    yield { activity: { kind: 'own', state: 'private' } };
    yield { usage: { inputTokens: 7, outputTokens: 3 } };
    yield { status: { state: 'TASK_STATE_FAILED', unknownCause: 'PEER_LOST' } };
  }
  const [{ plugin, spans, taken }, metrics] = [await collector(), telemetry({ metrics: { port: 0 } })];
  const { send, router } = await serveWith([plugin(), metrics], { name: 'busy', run });
  await send('a');
  await expect
    .poll(async () => (await (await fetch(metrics.url)).text()).split('\n'))
    .toEqual(
      expect.arrayContaining([
        'a2a_router_outcomes_unknown_total{agent="agent"} 1',
        'a2a_router_tokens_total{agent="agent",kind="input"} 7',
      ]),
    );
  await router.stop();

  const valuesOf = ({ attributes }) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const root = spans().at(-1);
  expect(valuesOf(root)).toMatchObject({
    'gen_ai.usage.input_tokens': 7,
    'gen_ai.usage.output_tokens': 3,
    'a2a.task.outcome_unknown': true,
    'a2a.task.unknown_cause': 'peer_lost',
  });
  expect(root.events.map((event) => [event.name, ...Object.values(valuesOf(event))])).toEqual([
    ['plan', 1],
    ['command', 'running'],
    ['command', 'failed', 2],
    ['fileChange', 'completed', 1],
    ['toolCall', 'declined'],
    ['own'],
  ]);
  expect(JSON.stringify(taken)).not.toContain('private');
});

test.each([
  ['a sampled trace', traced, { traceId: TRACE }],
  ['a broken traceparent', { traceparent: 'nonsense' }, { traceId: expect.not.stringContaining(TRACE) }],
])("with %s, the peer is called within the task's span", async (_, headers, expected) => {
  const [{ plugin, spans }, peer] = [await collector(), await finishingPeer()];
  const { url, router } = await serveWith([plugin()], a2aPeer({ url: peer.url }));
  await rpcClient(url, headers).send('a');
  await router.stop();
  const { traceId, spanId } = spans().at(-1);
  expect({ traceId }).toEqual(expected);
  expect([peer.sends()[0].headers.traceparent, peer.sends()[0].headers.tracestate]).toEqual([
    `00-${traceId}-${spanId}-01`,
    headers.tracestate,
  ]);
});

test('a trace goes on from an MCP call, and one that is not sampled is passed on and not exported', async () => {
  const [{ plugin, spans }, peer] = [await collector(), await finishingPeer()];
  const { tool, router } = await mcpRouter({ backend: a2aPeer({ url: peer.url }), plugins: [plugin()] });
  await tool('chat', { message: 'a' }, { traceparent: `00-${TRACE}-${CALLER}-00` });
  await router.stop();
  expect([peer.sends()[0].headers.traceparent, spans()]).toEqual([
    expect.stringMatching(`^00-${TRACE}-\\w{16}-00$`),
    [],
  ]);
});

test('without the plugin nothing is traced or passed on', async () => {
  const peer = await finishingPeer();
  const { url } = await serveWith([], a2aPeer({ url: peer.url }));
  const { metadata } = await rpcClient(url, traced).send('a');
  expect([metadata.trace, peer.sends()[0].headers.traceparent]).toEqual([undefined, undefined]);
});
