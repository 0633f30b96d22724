import { expect, test } from 'vitest';
import { echoBackend, startRouter } from '../../core/router.fixture.js';
import { commandOf } from '../commands/tasks/apply/apply.fixture.js';
import { shortId, wholeId } from './task-ids.js';

const [ONE, TWIN, LATER] = ['0000-7aaa', '0000-7bbb', '0001-7aaa'].map(
  (middle) => `01a2b3c4-${middle}-8000-000000000000`,
);
const search = async (prefix) => [ONE, TWIN, LATER].filter((id) => id.startsWith(prefix));

test.each([
  ['01a2b3c4-0001', LATER],
  ['01A2B3C4-0000-7B', TWIN],
  ['bt-01a2b3c400007a', ONE],
  [`bt-${ONE.replaceAll('-', '')}`, ONE],
  ['cart', 'cart'],
  ['42', '42'],
  ['', ''],
])('"%s" means %s', async (given, id) => {
  expect(await wholeId(given, search)).toBe(id);
});

test('a task of the same millisecond as another has no short form', async () => {
  expect([await shortId(LATER, search), await shortId(ONE, search)]).toEqual(['01a2b3c4-0001', ONE]);
});

test('a command takes the start of an id and lists the matches of an ambiguous one, also with no router', async () => {
  const started = await startRouter({ backend: echoBackend() });
  const { run } = commandOf(started);
  const ids = [(await started.send('one')).id, (await started.send('two', { contextId: '0' })).id].sort();
  expect((await run(['tasks', 'close', '0'])).stdout).toBe('Closed the context 0.\n');
  const show = async (id) => JSON.parse((await run(['tasks', 'show', id, '--json'])).stdout);
  for (const between of [() => started.router.stop(), () => {}]) {
    expect((await show(ids[1].slice(0, 30))).id).toBe(ids[1]);
    expect((await show(ids[0].slice(0, 3))).error).toMatchObject({ code: 'AMBIGUOUS_ID', matches: ids });
    await between();
  }
});
