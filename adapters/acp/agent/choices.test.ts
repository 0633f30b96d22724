import { describe, expect, test } from 'vitest';
import { answerOf, message, statusTextOf } from '../../../core/router.fixture.js';
import { executionPreferences } from '../../../plugins/index.js';
import { URI } from '../../../plugins/execution-preferences/request.js';
import { scriptedRouter } from '../acp.fixture.js';

async function ask({ router }, model) {
  const fields = {
    contextId: 'c',
    extensions: [URI],
    metadata: { executionPreferences: { model, requireExact: true } },
  };
  return (await router.send({ message: message('model', fields) }, { agent: 'agent', extensions: [URI] }))
    .task;
}

describe.each(['config-models', 'draft-models'])('an agent with %s', (trait) => {
  test('runs the model that a task asks for, and its own again for the next, also after a restart', async () => {
    const first = await scriptedRouter([trait], {}, { plugins: [executionPreferences()] });
    expect(answerOf(await ask(first, 'large'))).toBe('large');
    expect(statusTextOf(await ask(first, 'huge'))).toMatch(/^EXECUTION_PREFERENCE_UNAVAILABLE/);
    const second = await first.restart();
    expect(answerOf(await second.send('model', { contextId: 'c' }))).toBe('small');
  });
});

test('an agent that lists no models takes no preference', async () => {
  const rig = await scriptedRouter([], {}, { plugins: [executionPreferences()] });
  await expect(ask(rig, 'large')).rejects.toMatchObject({ code: 'EXECUTION_PREFERENCES_UNSUPPORTED' });
});
