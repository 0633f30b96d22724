import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from './parser.js';

const textOf = (tokens) =>
  tokens
    .flatMap(({ type, content, info, attrs, children }) =>
      type === 'inline' ? textOf(children) : [content, info, ...(attrs ?? []).flat()],
    )
    .join(' ');

test.each([
  ['a definition', '[//]: # (secret)'],
  ['a comment', '<!-- secret -->'],
  ['a surplus cell', '| a |\n|---|\n| b | c | secret |'],
  ['a surplus cell in a quote', '> a | b\n> -|-\n> c | d \\| e | secret'],
  ['a deep quote', `${'>'.repeat(200)} secret`],
  ['a deep list', `${'- '.repeat(200)}secret`],
  ['what follows a deep list', `${'- '.repeat(200)}a\n\nsecret`],
])('%s is kept', (_, markdown) => {
  expect(textOf(parse(markdown)).match(/secret/g)).toHaveLength(1);
});

test('no word is lost, whatever stands around it', () => {
  const syntax = fc.constantFrom(
    ...['\n', '\n', '\n\n', ' ', '    ', '> ', '>'.repeat(15), '- ', '1. ', '# ', '|', '\n-|-\n', '\n|-|\n'],
    ...['[', ']', '![', '](', ']: ', ')', ' "', '"', '`', '```', '*', '~~', '<', '>', '\\', 'http://', '\r'],
    'word',
    'word',
    'word',
  );
  fc.assert(
    fc.property(fc.array(syntax, { maxLength: 40, size: 'max' }), (bits) => {
      const markdown = bits.map((bit, at) => (bit === 'word' ? `w${at}w` : bit)).join('');
      const kept = textOf(parse(markdown));
      expect((markdown.match(/w\d+w/g) ?? []).filter((word) => !kept.includes(word))).toEqual([]);
    }),
    { numRuns: 2000 },
  );
});
