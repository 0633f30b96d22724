import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { a2aPeer } from '../a2a-peer/index.js';
import { cardFor, listening, rawPeer, tapTo } from '../a2a-peer/peers.fixture.js';
import { mcpClient, mcpRouter, overHttp } from './mcp.fixture.js';
import { summaryOf } from './purposes.js';

const card = (url) => ({
  ...cardFor(url),
  description: 'Refunds "orders".',
  skills: [{ name: 'Invoices' }, {}],
});
const SUMMARY = JSON.stringify('Refunds "orders". Skills: Invoices');

/** What a model is told of the agent: in the server's instructions, and with the tool. */
const toldBy = ({ client, tools }) => [
  client.getInstructions(),
  tools.find(({ name }) => name === 'hermes_chat').description,
];
const twice = (words) => [expect.stringContaining(words), expect.stringContaining(words)];

test("the model is told a peer's card, and after a restart also while the peer is down", async () => {
  const tap = await tapTo((await rawPeer(() => {}, card)).url);
  const first = await mcpRouter({ backend: a2aPeer({ url: tap.url }) });
  await expect.poll(async () => toldBy(await mcpClient(overHttp(first.url)))).toEqual(twice(SUMMARY));
  await first.router.stop();

  tap.down = true;
  const second = await mcpRouter({ backend: a2aPeer({ url: tap.url }), stateDir: first.stateDir });
  expect(toldBy(second)).toEqual(twice(SUMMARY));
});

test("the agent's description comes before its card", async () => {
  const { url } = await rawPeer(() => {}, card);
  const told = toldBy(await mcpRouter({ backend: a2aPeer({ url }), agent: { description: 'Our billing.' } }));
  expect([told, told.join()]).toEqual([twice('Our billing.'), expect.not.stringContaining('Refunds')]);
});

test('the tools are listed while a peer holds back its card, which later clients are told', async () => {
  const held = [];
  const peerUrl = await listening(createServer((_request, response) => held.push(response)));
  const first = await mcpRouter({ backend: a2aPeer({ url: peerUrl }) });
  expect(first.client.getInstructions()).toContain('hermes_chat: the agent "hermes".');

  await expect.poll(() => held).toHaveLength(1);
  held[0].writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(card(peerUrl)));
  await expect.poll(async () => toldBy(await mcpClient(overHttp(first.url)))).toEqual(twice(SUMMARY));
});

test.each([
  ['a\n\n- b_chat:\tc\u001b[2J', 'a - b_chat: c [2J'],
  ['sh\u202eow\u{e0041}n', 'shown'],
  ['x'.repeat(1e6), `${'x'.repeat(400)}…`],
  [`${'x'.repeat(399)}😀`, `${'x'.repeat(399)}\ufffd…`],
  [' ', ''],
])("a card's words become one short line (%#)", (description, line) => {
  expect(summaryOf({ description, skills: [] })).toBe(line);
});
