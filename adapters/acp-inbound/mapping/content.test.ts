import { expect, test } from 'vitest';
import { chunksOf, fenced, partsOf, promptCapabilitiesOf } from './content.js';

const blocksOf = (parts) => chunksOf('agent_message_chunk', 'm', parts).map(({ content }) => content);
const text = (text) => ({ type: 'text', text });

test.each([
  [text('a'), { text: 'a' }],
  [
    { type: 'image', data: 'AAAA', mimeType: 'image/png', uri: 'file:///x/a.png?v=1' },
    { raw: 'AAAA', mediaType: 'image/png', filename: 'a.png' },
  ],
  [
    { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
    { raw: 'AAAA', mediaType: 'audio/wav' },
  ],
  [
    { type: 'resource_link', uri: 'file:///a.ts', name: 'a.ts', mimeType: null },
    { url: 'file:///a.ts', filename: 'a.ts' },
  ],
  [
    { type: 'resource', resource: { uri: 'file:///a.ts#L1', text: 'a', mimeType: 'application/typescript' } },
    { text: 'Attached from file:///a.ts#L1:\na', metadata: { uri: 'file:///a.ts#L1' } },
  ],
  [
    { type: 'resource', resource: { uri: 'file:///a.pdf', blob: 'AAAA', mimeType: 'application/pdf' } },
    { raw: 'AAAA', mediaType: 'application/pdf', filename: 'a.pdf' },
  ],
])('the block %j is the part %j', (block, part) => {
  expect(partsOf([block])).toStrictEqual([part]);
});

test.each([
  [[{ text: '' }], []],
  [[{ text: 'half \ud83d' }], [text('half \ufffd')]],
  [
    [{ text: 'a' }, { data: [1] }],
    [text('a'), text('\n'), text('```json\n[\n  1\n]\n```')],
  ],
  [
    [{ url: 'https://a.example/b' }],
    [{ type: 'resource_link', uri: 'https://a.example/b', name: 'https://a.example/b' }],
  ],
  [[{ raw: 'AAAA', mediaType: 'image/png' }], [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }]],
  [
    [{ raw: 'AAAA', filename: 'a b' }],
    [
      {
        type: 'resource',
        resource: { uri: 'attachment:a%20b', blob: 'AAAA', mimeType: 'application/octet-stream' },
      },
    ],
  ],
])('the parts %j are the blocks %j', (parts, blocks) => {
  expect(blocksOf(parts)).toEqual(blocks);
});

test('a long text is split between characters, a huge file is named, and a huge prompt is refused', () => {
  const long = `a${'😀'.repeat(200_000)}`;
  const blocks = blocksOf([{ text: long }]);
  expect([blocks.length, blocks.map((block) => block.text).join('') === long]).toEqual([2, true]);
  const huge = 'A'.repeat(17 * 1024 * 1024);
  expect(blocksOf([{ raw: huge, filename: 'a.bin' }])[0].text).toContain('a.bin is too large');
  expect(() => partsOf([text(huge)])).toThrow('Attach less');
});

test.each([
  ['a\n', '```\na\n```'],
  ['```\n# a\n````', '`````\n```\n# a\n````\n`````'],
])('%j cannot leave its fence', (given, shown) => {
  expect(fenced(given)).toBe(shown);
});

test.each([
  [undefined, true, true],
  [['text/*'], false, false],
  [['text/*', 'image/png'], true, false],
])('an agent that takes %j is offered images: %s, and audio: %s', (modes, image, audio) => {
  expect(promptCapabilitiesOf(modes)).toEqual({ image, audio, embeddedContext: true });
});
