import { expect, test } from 'vitest';
import { createRouter } from '../../index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { commandIn } from '../cli.fixture.js';

const artifact = (artifactId, text) => ({ artifact: { artifactId, parts: [{ text }] } });
const completed = (message) => ({ status: { state: 'TASK_STATE_COMPLETED', message } });

test.each([
  ['after a diff', [artifact('diff', 'patch'), artifact('reply', 'answer')], 'tasks diff '],
  ['in the status, beside a diff', [artifact('diff', 'patch'), completed('answer')], 'tasks diff '],
  [
    'in the status, after a draft',
    [artifact('reply', 'draft'), { ...completed('answer'), metadata: { answerInStatus: true } }],
    'Further artifacts (see --json): reply\n',
  ],
])('send prints an answer that stands %s', async (_, events, further) => {
  const stateDir = tempFolder();
  const backend = {
    name: 'scripted',
    *run() {
      yield* events;
    },
  };
  const router = await createRouter({ stateDir, logLevel: 'silent', agents: { agent: { backend } } });
  const result = await commandIn(tempFolder(), { A2A_ROUTER_STATE_DIR: stateDir }).run([
    'send',
    'agent',
    'go',
  ]);
  await router.stop();
  expect(result).toMatchObject({
    status: 0,
    stdout: 'answer\n',
    stderr: expect.stringContaining(further),
  });
});
