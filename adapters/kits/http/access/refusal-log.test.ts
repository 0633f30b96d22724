import { expect, onTestFinished, test, vi } from 'vitest';
import { RouterError } from '../../../../core/index.js';
import { echoBackend, startRouter } from '../../../../core/router.fixture.js';
import { bearerAuth, telemetry } from '../../../../plugins/index.js';
import { BINDINGS, sdkClient } from '../../../a2a-inbound/clients.fixture.js';
import { http } from '../../../a2a-inbound/inbound.fixture.js';
import { a2aInbound, mcpOutbound } from '../../../index.js';
import { RefusalLog, TokenRefusal } from './refusal-log.js';

const [GOOD, BAD] = ['token-of-alice-0123', 'qzqzqz-xjxjxj-wvwvwv'];

test('every entry logs a refused token once, with no part of it, and no call without one', async () => {
  vi.stubEnv('ALICE_TOKEN', GOOD);
  const a2a = a2aInbound({ port: 0, grpcPort: 0, agents: ['agent'] });
  const [mcp, metrics] = [mcpOutbound({ port: 0, agents: ['agent'] }), telemetry({ metrics: { port: 0 } })];
  const plugins = [a2a, mcp, metrics, bearerAuth({ callers: { alice: { tokenEnv: 'ALICE_TOKEN' } } })];
  const { logLines, router } = await startRouter({ backend: echoBackend() }, { plugins });
  const metricsUrl = router.facts().Metrics.split(' ')[0];

  for (const binding of BINDINGS) {
    await expect((await sdkClient(a2a.url, binding, BAD)).list()).rejects.toThrow();
    await (await sdkClient(a2a.url, binding, GOOD)).list();
  }
  for (const headers of [{ authorization: `Bearer ${BAD}` }, {}]) {
    expect((await http(mcp.url, { body: '{}', headers })).status).toBe(401);
    expect((await http(metricsUrl, { method: 'GET', headers })).status).toBe(401);
  }

  const refusals = logLines.map((line) => JSON.parse(line)).filter(({ msg }) => /token/.test(msg));
  expect(refusals).toMatchObject(
    [...BINDINGS.map(() => 'a2a-inbound'), 'mcp-outbound', 'telemetry'].map((entry) => ({
      level: 'warn',
      entry,
      address: '127.0.0.1',
      reason: 'not accepted',
    })),
  );
  expect(logLines.join()).not.toMatch(/qzq|xjx|wvw/);
});

test('a flood takes eleven lines a minute, and an error that is no verdict on a token takes none', () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const lines = [];
  const log = new RefusalLog({ warn: (fields) => lines.push(fields) }, 'entry');
  log.add(new RouterError('RATE_LIMITED', 'Wait.'), '::1');
  for (let n = 0; n < 1000; n++) log.add(new TokenRefusal('expired', 'No.'), '::1');
  vi.advanceTimersByTime(60_000);
  log.add(new RouterError('FORBIDDEN', 'No.'), '::1');
  expect(lines.map(({ reason, count }) => reason ?? count)).toEqual([
    ...Array(10).fill('expired'),
    990,
    'not permitted',
  ]);
});
