import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PART_CHARACTERS } from '../paging.js';
import { partsOf, piecesOf, wholeCodeOf } from './parts.js';

const pagesOf = (text) => partsOf(text).map((part) => piecesOf(text, part));
const lines = (count, line) => Array.from({ length: count }, (_, at) => `${line(at)}\n`).join('');

test('a fence that fits into a part is not split', () => {
  const [prose, fence] = ['Some words.\n\n'.repeat(2500), `\`\`\`py\n${'# note\n\n'.repeat(2000)}\`\`\`\n`];
  expect(pagesOf(prose + fence)).toEqual([[{ markdown: prose }], [{ markdown: fence }]]);
});

test.each([
  ['', '```', ''],
  ['', '~~~~', ''],
  ['1. Run:\n\n    ', '````', '    '],
  ['- ', '```', '  '],
])('a longer fence after %j, opened by %s, stays code in every part', (lead, marker, indent) => {
  const code = lines(9000, (at) => (at % 50 ? `# line ${at}` : marker.slice(1)));
  const text = `${lead}${marker}py\n${code.replace(/^(?=.)/gm, indent)}${indent}${marker}\nThe *end*.`;
  const pieces = pagesOf(text).flat();
  const fenced = pieces.filter((piece) => piece.fence);
  expect(fenced.length).toBeGreaterThan(2);
  expect(fenced.map((piece) => piece.code).join('')).toBe(code);
  expect(pieces.map((piece) => piece.markdown ?? '').join('')).toBe(`${lead}The *end*.`);
  expect(fenced.at(-1).fence.info).toBe('py');
  expect(wholeCodeOf(text, fenced.at(-1).fence)).toBe(code);
});

test('a long table has its head in every part', () => {
  const head = '| a | b |\n|---|--:|\n';
  const pages = pagesOf(head + lines(9000, (at) => `| ${at} | x |`));
  expect(pages.map(([{ markdown }]) => markdown.slice(0, head.length))).toEqual([head, head, head]);
});

test('parts cover any text, within their size, and are the same however it arrived', () => {
  const bit = fc.constantFrom('```\n', '~~~\n', '\n', 'word ', '😀', '`', '- ```js\n', '|-|\n', ' ', 'a\n\n');
  const run = fc
    .tuple(bit, fc.constantFrom(1, 1, 7, 3001, 25_000))
    .map(([text, count]) => text.repeat(count));
  fc.assert(
    fc.property(fc.array(run, { maxLength: 12 }), (chunks) => {
      let [text, parts] = ['', partsOf('')];
      for (const chunk of chunks) parts = partsOf((text += chunk), parts);
      expect(parts).toEqual(partsOf(text));
      const stretches = parts.map(({ from, to }) => text.slice(from, to));
      expect(stretches.join('')).toBe(text);
      expect(stretches.every((one) => one.isWellFormed() && one.length <= PART_CHARACTERS)).toBe(true);
    }),
    { numRuns: 40 },
  );
});
