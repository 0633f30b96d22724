import { expect, test } from 'vitest';
import { conform } from '../index.js';
import { stockServer } from './stock-server.fixture.js';
import { idsOf, PROMPTS } from './suite.fixture.js';

test('the suite finds in a stock SDK server what the manual lists', async () => {
  const report = await conform(await stockServer(), { prompts: PROMPTS });
  expect(idsOf(report, 'failed')).toEqual([
    'errors.json-rpc-codes',
    'errors.names-field',
    'json.wrong-types',
    'list.since',
    'push.retries',
    'race.duplicate-sends',
    'race.paging',
    'send.media-type',
    'send.validates',
    'version.patch',
  ]);
  expect(report.counts).toEqual({ passed: 134, failed: 6, warned: 14, skipped: 47 });
});

test('a server without streaming or webhooks, and with a required extension, passes the checks for that', async () => {
  const url = await stockServer({ extensions: [{ uri: 'urn:test:needed', required: true }] });
  const only = ['stream.not-offered', 'push.not-offered', 'extension.required', 'list.paging'];
  const { counts } = await conform(url, { prompts: PROMPTS, only });
  expect(counts).toEqual({ passed: 12, failed: 0, warned: 0, skipped: 0 });
});

test('its REST of 0.3 passes', async () => {
  const { results } = await conform(await stockServer({}, { legacyRest: true }), { only: ['v03.rest'] });
  expect(results).toMatchObject([{ outcome: 'passed' }]);
});
