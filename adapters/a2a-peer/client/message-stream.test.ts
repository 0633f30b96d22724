import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { collect } from '../../../core/router.fixture.js';
import { withWholeAnswer } from './message-stream.js';

test('one Message on a stream that stays open is the answer, and the stream is closed', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const answer = { message: { parts: [{ text: '42' }] } };
  let isClosed = false;
  const events = collect(
    withWholeAnswer(async function* (signal) {
      yield answer;
      await once(signal, 'abort');
      isClosed = true;
      signal.throwIfAborted();
    }),
  );
  await vi.runAllTimersAsync();
  expect([await events, isClosed]).toEqual([[answer], true]);
});
