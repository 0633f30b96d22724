import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { answerOf, startRouter } from '../../core/router.fixture.js';
import { hermesPeer } from './index.js';

/** Run by `npm run test:hermes` only: it spends two turns of the model of the Hermes at HERMES_A2A_ENDPOINT. */
test('an installed Hermes answers, and remembers within a context', { timeout: 600_000 }, async () => {
  const { router, send } = await startRouter({
    backend: hermesPeer({ url: process.env.HERMES_A2A_ENDPOINT }),
  });
  expect(await router.check('agent')).toMatchObject([{ ok: true }]);

  const word = `word${randomUUID().slice(0, 6)}`;
  const { contextId, ...first } = await send(`This is a connection test. Reply with only this word: ${word}`);
  expect(answerOf(first)).toContain(word);
  expect(answerOf(await send('Reply with the same word again.', { contextId }))).toContain(word);
});
