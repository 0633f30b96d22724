import { expect, test } from 'vitest';
import { startRouter, statusTextOf } from '../router.fixture.js';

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
