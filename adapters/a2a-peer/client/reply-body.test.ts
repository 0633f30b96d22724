import { expect, test } from 'vitest';
import { collect } from '../../../core/router.fixture.js';
import { valuesIn } from './reply-body.js';

async function* inPiecesOf(size, text) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

const two = [{ a: 'ü"}\\' }, { b: [1] }];
const [first, second] = two.map((value) => JSON.stringify(value));
const rpc = two.map((result) => ({ jsonrpc: '2.0', result }));

test.each([
  ...['\n', '\r', '\r\n'].map((end) => [
    `events whose lines end in ${JSON.stringify(end)}`,
    `data: ${first}\n\ndata: {"b":\ndata: [1]}\n\n`.replaceAll('\n', end),
    two,
  ]),
  ['events and [DONE]', `data: ${first}\n\ndata: ${second}\n\ndata: [DONE]\n\n`, two],
  ['an error event in plain words', 'event: error\ndata: Out of paper\n\n', [{ error: 'Out of paper' }]],
  ['JSON lines', `${first}\r\n\n${second}\n`, two],
  ['one value on many lines', JSON.stringify(two[1], null, 2), [two[1]]],
  ['a batch of JSON-RPC replies', JSON.stringify(rpc), rpc],
  ['any other list', JSON.stringify(two), [two]],
])('%s, however the bytes are cut', async (_, body, expected) => {
  for (const size of [1, 2, 3, 1000])
    expect(await collect(valuesIn(inPiecesOf(size, body)))).toEqual(expected);
});

test.each([`${first}\n{"b":`, '<html>{}</html>', '{"a":1}}'])('%s is not JSON', async (body) => {
  await expect(collect(valuesIn(inPiecesOf(1000, body)))).rejects.toThrow(/not JSON/);
});
