import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../core/index.js';
import { deferred } from '../../core/control/index.js';
import { aborted, startRouter } from '../../core/router.fixture.js';
import { claudeCode } from '../claude-code/index.js';
import { scriptedAgent, scriptedRouter } from './acp.fixture.js';
import { acp, acpPreset } from './index.js';

const answersOf = ({ artifacts }) => artifacts.map(({ parts }) => textOf(parts));

test('a message is a further prompt in the same session, and the usage is that of both', async () => {
  const { submit, reach, prompted, workspace } = await scriptedRouter(['counting', 'config-models']);
  const { id } = await submit('until go\nsay First.');
  await prompted(1);
  await submit('more', { taskId: id });
  writeFileSync(join(workspace, 'go'), '');
  const task = await reach(id, 'COMPLETED');
  expect(answersOf(task)).toEqual(['First.', 'until go\nsay First. | more']);
  expect(task.metadata).toMatchObject({ usage: { totalTokens: 30 }, model: 'small' });
});

test('a further turn that a stopped router had not sent is sent by the next', async () => {
  const { options, workspace, prompted } = scriptedAgent();
  const backend = acp(options);
  const run = backend.run.bind(backend);
  const reached = deferred();
  backend.run = async function* (turn) {
    if (!turn.saved.task) return yield* run(turn);
    reached.resolve();
    await aborted(turn.signal);
  };
  const first = await startRouter({ backend });
  const { id } = await first.submit('until go\nsay First.');
  await prompted(1);
  await first.submit('say Second.', { taskId: id });
  writeFileSync(join(workspace, 'go'), '');
  await reached.promise;
  await first.router.stop();
  const { reach } = await startRouter({ backend: acp(options) }, { stateDir: first.stateDir });
  expect(answersOf(await reach(id, 'COMPLETED'))).toEqual(['First.', 'Second.']);
});

test.each([
  ['injected', ['First.'], undefined],
  ['promptRequired', ['First.', 'Second.'], undefined],
  ['unheardOf', ['First.'], { undelivered: [], unconfirmed: ['more'] }],
])(
  'an agent that steers, and answers %s, has the message at most once',
  async (outcome, answers, steering) => {
    const { options, workspace, heard } = scriptedAgent([`steering=${outcome}`]);
    const { name, title, command, install, login, steers } = claudeCode.preset;
    const factory = acpPreset({
      name,
      title,
      command,
      install,
      login,
      steers,
      modes: {},
      home: () => ({ writable: [] }),
    });
    const { submit, reach } = await startRouter({ backend: factory(options) });
    const { id } = await submit('say First.\nuntil go');
    await expect.poll(() => heard('session/prompt')).toHaveLength(1);
    await submit('say Second.', { taskId: id, messageId: 'more' });
    await expect.poll(() => heard('_session/steering')).toHaveLength(1);
    writeFileSync(join(workspace, 'go'), '');
    const task = await reach(id, 'COMPLETED');
    expect([answersOf(task), task.metadata.steering]).toEqual([answers, steering]);
  },
);
