import { expect, test } from 'vitest';
import { cappedRouter, MIB, NO_WAIT } from '../../cli/capped-router.fixture.js';
import { ControlClient } from '../../core/index.js';
import { message } from '../../core/router.fixture.js';
import { sessionOn } from './console.fixture.js';

test('a list shows messages that together are larger than the heap', async () => {
  const { reasonFor, stdout } = await cappedRouter();
  // One such character makes a string take two bytes for each.
  const text = 'hold \u20ac'.padEnd(4 * MIB, 'x');
  for (let n = 0; n < 30; n++)
    expect(await reasonFor({ message: message(text), configuration: NO_WAIT })).toBeUndefined();
  const owner = new ControlClient(/State:? +(.*)/.exec(stdout)[1]);
  const { rows } = await (await sessionOn({ invite: () => owner.command('console') })).read('tasks');
  expect(rows.map(({ title }) => title)).toEqual(Array(30).fill(`${text.slice(0, 160)}…`));
});
