import { describe, expect, test } from 'vitest';
import { escalating } from '../adapters/codex/app-server/asking/asking.fixture.js';
import { a2aPeer, codexAppServer, codexCli, hermesPeer } from '../adapters/index.js';
import { executionPreferences } from '../plugins/index.js';
import { CODEX_BIN, offlineCodex } from './codex/codex.fixture.js';
import { scriptedHermes } from './hermes/hermes.fixture.js';
import { conform } from './index.js';
import { stockServer } from './suite/stock-server.fixture.js';
import { directAnswers, failuresOf, idsOf, obligingBackend, PROMPTS } from './suite/suite.fixture.js';

const UNSIGNED_ON_LOOPBACK = ['card.signature-form', 'card.signature-valid', 'card.tls'];
const ALL_OFFERED = ['stream.not-offered', 'push.not-offered', 'extension.required'];
const ALWAYS = [...UNSIGNED_ON_LOOPBACK, ...ALL_OFFERED];
const NO_TENANT = ['tenant.routes'];
const NO_PREFERENCES = ['preferences.exact', 'preferences.fallback', 'preferences.partial-use'];
const NO_DIRECT_ANSWER = ['send.direct-message'];
const NO_LOGIN = ['question.auth-required'];
const NO_QUESTIONS = ['question.answer', 'question.history-newest', 'task.message-ids', 'mcp.question'];
const ANY_MEDIA_TYPE = ['send.media-type'];

/** No check fails, and exactly these are skipped. */
function expectClean(report, skipped) {
  expect(failuresOf(report)).toEqual([]);
  expect(idsOf(report, 'skipped')).toEqual(skipped.flat().sort());
  expect(report.counts.passed).toBeGreaterThan(0);
}

const obliging = () => ({ agents: { agent: { backend: obligingBackend() } }, plugins: [directAnswers] });
const throughBothEntries = (target, prompts) => conform(target, { prompts, bindings: ['JSONRPC', 'MCP'] });

describe('entries', () => {
  test.each([
    ['JSONRPC', [ALWAYS, NO_TENANT, NO_PREFERENCES]],
    ['HTTP+JSON', [ALWAYS, NO_TENANT, NO_PREFERENCES]],
    ['GRPC', [ALWAYS, NO_PREFERENCES]],
    ['JSONRPC 0.3', [UNSIGNED_ON_LOOPBACK]],
    ['MCP', [UNSIGNED_ON_LOOPBACK]],
  ])('the router conforms on %s', async (binding, skipped) => {
    expectClean(await conform(obliging, { prompts: PROMPTS, bindings: [binding] }), skipped);
  });
});

describe('backends', { timeout: 180_000 }, () => {
  const { complete, long } = PROMPTS;
  const codexOptions = ({ workspace, env }) => ({ bin: CODEX_BIN, workspace, env, sandbox: 'read-only' });

  test('codex-app-server conforms, with execution-preferences', async () => {
    const rig = await offlineCodex({ script: escalating });
    const config = () => ({
      agents: { codex: { backend: codexAppServer({ ...codexOptions(rig), approvalPolicy: 'on-request' }) } },
      plugins: [executionPreferences()],
    });
    const report = await throughBothEntries(config, { complete, long, ask: '! true', answer: 'deny' });
    expectClean(report, [ALWAYS, NO_TENANT, NO_DIRECT_ANSWER, NO_LOGIN, ANY_MEDIA_TYPE]);
  });

  test('codex-cli conforms', async () => {
    const rig = await offlineCodex();
    const report = await throughBothEntries(() => codexCli(codexOptions(rig)), { complete, long });
    expectClean(report, [
      ALWAYS,
      NO_TENANT,
      NO_PREFERENCES,
      NO_DIRECT_ANSWER,
      NO_LOGIN,
      NO_QUESTIONS,
      ANY_MEDIA_TYPE,
    ]);
  });

  test('a2a-peer conforms in front of a stock SDK server, which does not', async () => {
    const url = await stockServer();
    const report = await throughBothEntries(() => a2aPeer({ url }), { ...PROMPTS, direct: undefined });
    expectClean(report, [ALWAYS, NO_TENANT, NO_PREFERENCES, NO_DIRECT_ANSWER, ANY_MEDIA_TYPE]);
  });

  // In one run the calls would pass Hermes' limit for a minute, and wait.
  test.each([
    ['JSONRPC', [ALWAYS, NO_TENANT, NO_PREFERENCES, NO_DIRECT_ANSWER, NO_LOGIN]],
    ['MCP', [UNSIGNED_ON_LOOPBACK]],
  ])('hermes-peer conforms on %s', async (binding, skipped) => {
    const { url } = await scriptedHermes();
    const prompts = { complete, long, ask: 'ask' };
    expectClean(await conform(() => hermesPeer({ url }), { prompts, bindings: [binding] }), skipped);
  });
});
