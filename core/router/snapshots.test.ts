import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { chunk, startRouter, statusTextOf } from '../router.fixture.js';

test('a snapshot is the fold of the whole log', async () => {
  let seed = 7;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  let model;
  const backend = {
    name: 'b',
    async *run(turn) {
      for (let step = 0; step < 40; step++) {
        const artifactId = `a${random(4)}`;
        const part = { data: { step, pad: 'x'.repeat(random(3) * 9000) } };
        const append = random(3) > 0;
        model.set(artifactId, [...((append && model.get(artifactId)) || []), part]);
        yield { artifact: { artifactId, parts: [part] }, append };
        if (random(12) === 0) await turn.ask(`q${step}`);
      }
    },
  };
  const at = await startRouter({ backend });
  for (let round = 0; round < 6; round++) {
    model = new Map();
    let task = await at.send('go');
    const history = ['go'];
    while (task.status.state === 'TASK_STATE_INPUT_REQUIRED') {
      history.push(statusTextOf(task), `r${history.length}`);
      task = await at.send(history.at(-1), { taskId: task.id });
    }
    for (const historyLength of [0, 1, 2, 3, 100]) {
      const got = await at.router.getTask({ id: task.id, historyLength });
      expect(got.artifacts.map(({ artifactId, parts }) => [artifactId, parts])).toEqual([...model]);
      expect((got.history ?? []).map(({ parts }) => parts[0].text)).toEqual(
        historyLength ? history.slice(-historyLength) : [],
      );
    }
  }
});

test('a loop that reads large tasks does not keep them all in memory', async () => {
  setFlagsFromString('--expose-gc');
  const heap = () => (runInNewContext('gc')(), process.memoryUsage().heapUsed);
  const size = 3 * 1024 * 1024;
  const { get, send } = await startRouter({
    backend: { name: 'wordy', run: () => [chunk('x'.repeat(size))] },
  });
  const ids = [];
  for (let count = 0; count < 10; count++) ids.push((await send('go')).id);
  const before = heap();
  for (const id of ids) await get(id);
  expect(heap() - before).toBeLessThan(4 * size);
});
