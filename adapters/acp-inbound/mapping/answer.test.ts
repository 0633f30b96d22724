import fc from 'fast-check';
import { expect, test } from 'vitest';
import { appendParts } from '../../../core/index.js';
import { Answer } from './answer.js';

const AGAIN = '(The agent has replaced the text above.)\n\n';

// A chunk that starts with "+" is appended, and any other replaces the artifact.
test.each([
  [
    ['a', '+b', '+c'],
    ['a', 'b', 'c'],
  ],
  [
    ['a', '+b', 'ab'],
    ['a', 'b'],
  ],
  [
    ['a', 'abc'],
    ['a', 'bc'],
  ],
  [
    ['abc', 'a', '+b', '+cd'],
    ['abc', 'd'],
  ],
  [['\nabc\n', 'abc'], ['\nabc\n']],
  [['abc\n', 'abc'], ['abc\n']],
  [
    ['abc', 'xy', '+z'],
    ['abc', `${AGAIN}xy`, 'z'],
  ],
  [
    ['abc', 'a', '+x'],
    ['abc', `${AGAIN}ax`],
  ],
  [
    ['abc', 'ab'],
    ['abc', `${AGAIN}ab`],
  ],
  [
    ['a\ud83d', '+\ude00'],
    ['a', '😀'],
  ],
])('the chunks %j are shown as %j', (chunks, shown) => {
  const answer = new Answer('id');
  const updates = chunks.flatMap((text) =>
    answer.take([{ text: text.replace(/^\+/, '') }], text.startsWith('+')),
  );
  expect([...updates, ...answer.finish()].map(({ content }) => content.text)).toEqual(shown);
});

test('a replaced text is a message of its own', () => {
  const answer = new Answer('id');
  const [first, second] = ['a', 'b'].flatMap((text) => answer.take([{ text }], false));
  expect(first.messageId).not.toBe(second.messageId);
});

test("the router's snapshot of any chunks adds nothing to them", () => {
  const text = fc.stringMatching(/^[ab ]{0,3}$/);
  const part = fc.oneof(
    fc.record(
      { text, filename: fc.constant('f'), mediaType: fc.constant('text/html') },
      { requiredKeys: ['text'] },
    ),
    fc.record({ data: fc.nat(2) }),
    fc.record({ url: text }),
  );
  const property = fc.property(fc.array(fc.array(part, { minLength: 1, maxLength: 3 })), (chunks) => {
    const [answer, stored] = [new Answer('id'), []];
    for (const parts of chunks) {
      answer.take(parts, true);
      appendParts(stored, parts);
    }
    expect([...answer.take(stored, false), ...answer.finish()]).toEqual([]);
  });
  fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 500 });
});
