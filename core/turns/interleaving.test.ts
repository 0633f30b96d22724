import { setTimeout as sleep, setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deferred } from '../control/index.js';
import { chunk, echoBackend, message, promptOf, startRouter, tempFolder } from '../router.fixture.js';
import { SEED } from '../seed.fixture.js';

const seeds = Array.from({ length: 12 }, (_, at) => SEED + at);
const ENDED = /COMPLETED|CANCELED|FAILED|REJECTED/;

test.each(seeds)('one turn at a time works in a workspace, and all end (seed %i)', async (seed) => {
  const dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 5000 });
  let thrown = 0;
  const pick = (n) => dice[thrown++ % dice.length] % n;
  const dally = async () => {
    if (pick(3) === 0) await sleep(pick(4));
    else for (let n = pick(3); n > 0; n--) await tick();
  };
  const [workspace, working, runs, faults, trace] = [tempFolder(), new Set(), [], [], []];
  async function* run(turn) {
    const name = promptOf(turn);
    runs.push(name);
    const work = async () => {
      turn.signal.throwIfAborted();
      if (working.size > 0)
        faults.push(`${name} works beside ${[...working]}: ${trace.slice(-12).join(', ')}`);
      working.add(name);
      await dally();
      working.delete(name);
    };
    await work();
    for (let n = pick(4); n > 0; n--) {
      const [withdrawal, idle] = [new AbortController(), pick(2) ? deferred() : undefined];
      if (pick(3) === 0)
        void dally()
          .then(dally)
          .then(() => withdrawal.abort());
      trace.push(`${name} asks${idle ? ' in passing' : ''}`);
      const asked = turn.ask('Sure?', { signal: withdrawal.signal, idle: idle?.promise }).then(
        () => trace.push(`${name} answered`),
        () => trace.push(`${name} unanswered`),
      );
      if (idle) {
        for (let steps = pick(5); steps > 0; steps--) {
          await work();
          yield chunk('.', { append: true });
        }
        await dally();
        trace.push(`${name} idle`);
        idle.resolve();
      }
      await asked;
      await work();
      await work();
    }
  }
  const setup = ({ hooks }) => {
    for (const name of ['prepare', 'pause', 'resume', 'finish'])
      hooks.task[name].tapPromise('slow', async (given) => {
        trace.push(`${name} ${promptOf(given.turn ?? given)}`);
        await dally();
      });
  };
  const agent = () => ({
    backend: echoBackend({ describe: () => ({ workspace, sandbox: 'workspace-write' }), run }),
  });
  const { router, get, cancel } = await startRouter(null, {
    agents: { a: agent(), b: agent(), c: agent() },
    plugins: [{ name: 'slow', setup }],
  });
  const states = await Promise.all(
    Array.from({ length: 12 }, async (_, n) => {
      const scope = { agent: 'abc'[pick(3)] };
      const { id } = (await router.submit({ message: message(`t${n}`) }, scope)).task;
      if (pick(5) === 0)
        void sleep(pick(150))
          .then(() => cancel(id))
          .catch(() => undefined);
      for (;;) {
        const { state, message: question } = (await get(id)).status;
        const reply = { taskId: id, metadata: { inReplyTo: question?.messageId } };
        if (ENDED.test(state)) return state;
        if (state === 'TASK_STATE_INPUT_REQUIRED')
          await router.submit({ message: message('yes', reply) }, scope).catch(() => undefined);
        await (pick(2) ? tick() : dally().then(tick));
      }
    }),
  );
  expect(faults).toEqual([]);
  expect(states.filter((state) => !/COMPLETED|CANCELED/.test(state))).toEqual([]);
  expect(new Set(runs).size).toBe(runs.length);
});
