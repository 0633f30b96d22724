import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { answerOf } from '../../../core/router.fixture.js';
import { scriptedRouter } from '../acp.fixture.js';
import { withoutTerminalCodes } from './terminal-codes.js';

test("an agent starts that sets the window's title before its first frame", async () => {
  const { send } = await scriptedRouter(['titled'], { startSeconds: 20 });
  expect(answerOf(await send('hello'))).toBe('hello');
});

test.each([
  ['\x1b]0;a {title}\x07{"a":"é"}\n', '{"a":"é"}\n'],
  ['\x1b]8;;link\x1b\\{}\x1b[0m\n\x1b(B\x1b[?25l{}\n', '{}\n{}\n'],
  ['\x1b]0;never ended\n{}\n', '\n{}\n'],
  ['{"a":"\\u001b[31m\u009b"}\n', '{"a":"\\u001b[31m\u009b"}\n'],
])('%j is read as %j, wherever it is cut', async (printed, read) => {
  const bytes = Buffer.from(printed);
  for (let at = 0; at < bytes.length; at++) {
    const chunks = Readable.from([bytes.subarray(0, at), bytes.subarray(at)]);
    expect(await text(withoutTerminalCodes(chunks))).toBe(read);
  }
});
