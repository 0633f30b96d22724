import { expect, test } from 'vitest';
import { http, rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound, codexAppServer, codexCli } from '../../adapters/index.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { message, startRouter } from '../../core/router.fixture.js';
import { choose } from './decision.js';
import { executionPreferences } from './index.js';
import { URI } from './request.js';

async function serveWith(policy, { backend = codexAppServer, settings } = {}) {
  const { workspace, env, model } = await offlineCodex({ settings });
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await startRouter(
    { backend: backend({ bin: CODEX_BIN, workspace, env }) },
    { plugins: [entry, executionPreferences(policy)] },
  );
  const asking = rpcClient(entry.url, { 'a2a-extensions': `urn:other, ${URI}` });
  const preferring = (preferences, fields) => ({
    extensions: [URI],
    metadata: { executionPreferences: preferences },
    ...fields,
  });
  const ran = (prompt) =>
    model.requests
      .filter((request) => request.prompt === prompt)
      .map(({ body }) => `${body.model} ${body.reasoning?.effort}`);
  return { url: entry.url, plain: rpcClient(entry.url), asking, preferring, ran, model };
}

test.each([
  [[], 'gpt-6.3-astra low'],
  [['model = "my-own"'], 'my-own undefined'],
])("with %j a task runs as it prefers, and the context's next one as before", async (settings, usual) => {
  const { plain, asking, preferring, ran, url } = await serveWith({}, { settings });
  const { extensions } = (await http(`${url}/.well-known/agent-card.json`, { method: 'GET' })).body
    .capabilities;
  expect(extensions.map(({ uri }) => uri)).toContain(URI);

  await plain.send('before', { contextId: 'c' });
  const task = await asking.send(
    'chosen',
    preferring({ model: 'gpt-5.5', reasoning_effort: 'high' }, { contextId: 'c' }),
  );
  const after = await plain.send('after', { contextId: 'c' });
  expect([ran('before'), ran('chosen'), ran('after')].flat()).toEqual([usual, 'gpt-5.5 high', usual]);
  const requested = { model: 'gpt-5.5', reasoningEffort: 'high', requireExact: false };
  expect(task.metadata.executionPreferences).toEqual({
    requested,
    decision: {
      requested,
      effective: { model: 'gpt-5.5', reasoningEffort: 'high' },
      fallbackApplied: false,
      backend: 'app-server',
    },
  });
  expect(after.metadata.executionPreferences).toBeUndefined();
});

test.each([codexAppServer, codexCli])('allow-lists apply when nothing was requested %#', async (backend) => {
  const { plain, ran } = await serveWith(
    { allowedModels: ['gpt-5.5'], allowedReasoningEfforts: ['high'] },
    { backend },
  );
  expect((await plain.send('a')).metadata.executionPreferences.decision.source).toBe('receiver-default');
  expect(ran('a')).toEqual(['gpt-5.5 high']);
});

test('a partial or bad use, an answer and the CLI backend are refused, and an exact miss asks no model', async () => {
  const { plain, asking, preferring, model } = await serveWith();
  const refusal = async (client, fields) => {
    const { code, data } = (await client.call('SendMessage', { message: message('a', fields) })).error;
    return `${code} ${data[0].reason}`;
  };
  const good = { model: 'gpt-5.5' };
  const bad = [
    [plain, preferring(good)],
    [asking, {}],
    [asking, preferring(good, { extensions: [] })],
    ...[{}, 'high', { model: 5 }, { ...good, speed: 1 }].map((given) => [asking, preferring(given)]),
  ];
  for (const [client, fields] of bad) expect(await refusal(client, fields)).toBe('-32602 INVALID_EXTENSION');
  expect((await plain.list()).totalSize).toBe(0);

  const { id: taskId, metadata } = await asking.send('a', preferring({ model: 'none', require_exact: true }));
  expect(metadata).toMatchObject({
    errorCode: 'execution_preference_unavailable',
    executionPreferences: { decision: { rejected: true, reason: 'requested_model_unavailable' } },
  });
  expect(model.requests).toEqual([]);

  expect(await refusal(asking, preferring(good, { taskId }))).toBe(
    '-32603 EXECUTION_PREFERENCES_CONTINUATION_UNSUPPORTED',
  );
  const cli = await serveWith({}, { backend: codexCli });
  expect(await refusal(cli.asking, preferring(good))).toBe('-32603 EXECUTION_PREFERENCES_UNSUPPORTED');
});

const CATALOG = [
  { id: 'small', isDefault: false, efforts: ['low'], defaultEffort: 'low' },
  { id: 'big', isDefault: true, efforts: ['low', 'medium', 'high'], defaultEffort: 'medium' },
];

test.each([
  [{ reasoningEffort: 'high' }, {}, 'big high false'],
  [{ model: 'none' }, {}, 'big medium true'],
  [{ model: 'small', reasoningEffort: 'high' }, {}, 'small low true'],
  [{ model: 'big' }, { allowedModels: ['small', 'unknown'] }, 'small low true'],
  [{ model: 'big' }, { allowedReasoningEfforts: ['high'] }, 'big high true'],
  [{ model: 'small' }, { allowedReasoningEfforts: ['high'] }, 'no_allowed_reasoning_effort'],
  [{ reasoningEffort: 'low', requireExact: true }, { defaultModel: 'none' }, 'big low true'],
  [undefined, { defaultModel: 'small' }, 'small low false'],
  [
    { model: 'small', reasoningEffort: 'high', requireExact: true },
    {},
    'requested_reasoning_effort_unavailable',
  ],
  [{ model: 'big', requireExact: true }, { allowedModels: ['small'] }, 'requested_model_unavailable'],
  [undefined, { allowedModels: ['unknown'] }, 'no_allowed_model'],
])('%j under %j is %s', (requested, policy, expected) => {
  const { effective, fallbackApplied, reason } = choose(requested, policy, CATALOG);
  expect(reason ?? `${effective.model} ${effective.reasoningEffort} ${fallbackApplied}`).toBe(expected);
});
