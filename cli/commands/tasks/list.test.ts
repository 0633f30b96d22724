import { expect, test } from 'vitest';
import { echoBackend, message, startRouter, tempFolder } from '../../../core/router.fixture.js';
import { commandIn } from '../../cli.fixture.js';

const ODD = 'https://id.example#a\x1b[2J\u200bb';

test.each(['runs', 'has stopped'])(
  'tasks are listed by caller and by words if the router %s',
  async (state) => {
    const { router, stateDir } = await startRouter({ backend: echoBackend() });
    const ids = [];
    for (const [caller, text, contextId] of [
      ['alice', 'mend the cart', 'one'],
      ['alice', 'paint the cart', 'two'],
      ['alice', 'paint the door', 'two'],
      [ODD, 'sell the cart', 'one'],
    ])
      ids.push(
        (await router.send({ message: message(text, { contextId }) }, { agent: 'agent', caller })).task.id,
      );
    if (state === 'has stopped') await router.stop();
    const { run } = commandIn(tempFolder(), { A2A_ROUTER_STATE_DIR: stateDir });
    const printed = async (...args) => (await run(['tasks', ...args])).stdout;
    const listed = async (...args) => JSON.parse(await printed('--json', ...args)).tasks;

    expect(await printed('--caller', ODD)).toMatch(
      /^TASK +STATE +AGENT +CALLER +UPDATED +MESSAGE\n.* https:\/\/id\.example#a\\u001b\[2J\\u200bb .*sell the cart\n$/,
    );
    expect((await listed('--search', 'CART')).map(({ caller }) => caller)).toEqual([ODD, 'alice', 'alice']);
    expect(
      await listed('--caller', 'alice', '--search', 'cart', '--context', 'two', '--state', 'completed'),
    ).toMatchObject([{ id: ids[1] }]);
    expect(await printed('--caller', 'bob', '--search', 'cart')).toBe(
      'No tasks from a caller called "bob" with the words "cart".\n',
    );
    expect(await printed('show', ids[0])).toMatch(/^Caller +alice$/m);
    expect(JSON.parse(await printed('show', ids[3], '--json')).caller).toBe(ODD);
  },
);
