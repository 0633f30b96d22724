import { assertConforms } from 'a2a-router/conformance';
import { test } from 'vitest';
import wordCount from './backend.js';
import limit from './limit.js';

test('the backend conforms, with the plugin in front of it', async () => {
  const config = () => ({
    agents: { words: { backend: wordCount() } },
    plugins: [limit({ maxWords: 1000 })],
  });
  await assertConforms(config, { prompts: { ask: 'count', answer: 'these three words' } });
}, 120_000);
