import { describe, expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { RouterError } from '../index.js';
import {
  aborted,
  answerOf,
  chunk,
  collect,
  echoBackend,
  fakeClock,
  startRouter,
  statusTextOf,
  streamedAnswer,
} from '../router.fixture.js';

const backendOf = (run, members) => ({ name: 'test', run, ...members });

describe('order', () => {
  test('turns of one context run one at a time, in order, while another context goes on', async () => {
    const backend = echoBackend();
    const { submit, send, reach, get } = await startRouter({ backend });
    const [, second, third] = await Promise.all(
      ['hold', 'b', 'c'].map((text) => submit(text, { contextId: 'one' })),
    );
    await send('other');
    expect((await get(second.id)).status.state).toBe('TASK_STATE_SUBMITTED');

    backend.release('hold');
    expect(answerOf(await reach(third.id, 'COMPLETED'))).toBe('c');
    expect(backend.runs).toEqual(['hold', 'other', 'b', 'c']);
  });

  test('an agent runs four turns at once by default', async () => {
    const backend = echoBackend();
    const { submit, reach, get } = await startRouter({ backend });
    const tasks = await Promise.all([1, 2, 3, 4, 5].map((n) => submit(`hold ${n}`)));
    await reach(tasks[3].id, 'WORKING');
    expect((await get(tasks[4].id)).status.state).toBe('TASK_STATE_SUBMITTED');
    backend.release('hold 2');
    await reach(tasks[4].id, 'WORKING');
  });
});

describe('output', () => {
  test('a stream shows the task, its progress, replaced and appended text, and the end', async () => {
    const { stream, get } = await startRouter({
      backend: backendOf(function* () {
        yield { status: { message: 'thinking' }, metadata: { step: 1 } };
        yield chunk('wrong', { append: true });
        yield chunk('ri');
        yield chunk('ght', { append: true, lastChunk: true });
      }),
    });
    const events = await collect(stream('go'));
    const states = events.flatMap(({ task, statusUpdate }) => (task ?? statusUpdate)?.status.state ?? []);

    expect(states).toEqual(
      ['SUBMITTED', 'WORKING', 'WORKING', 'COMPLETED'].map((state) => `TASK_STATE_${state}`),
    );
    expect(events.flatMap(({ artifactUpdate }) => artifactUpdate?.append ?? [])).toEqual([
      false,
      false,
      true,
    ]);
    expect(streamedAnswer(events)).toBe('right');
    expect(await get(events[0].task.id)).toMatchObject({
      artifacts: [{ parts: [{ text: 'right' }] }],
      metadata: { step: 1 },
    });
  });

  test('a failed task leaves out provisional text and keeps finished artifacts', async () => {
    const { send } = await startRouter({
      backend: backendOf(function* () {
        yield chunk('draft');
        yield { artifact: { artifactId: 'log', parts: [{ text: 'kept' }] }, lastChunk: true };
        throw new RouterError('OUT_OF_PAPER', 'Add paper.', { retryable: true });
      }),
    });
    const task = await send('go');
    expect(task.artifacts).toEqual([{ artifactId: 'log', parts: [{ text: 'kept' }] }]);
    expect(statusTextOf(task)).toBe('OUT_OF_PAPER: Add paper.');
    expect(task.metadata).toMatchObject({ errorCode: 'out_of_paper', retryable: true });
  });

  test('the text of an unexpected error goes to the log and not to the caller', async () => {
    const { send, logLines } = await startRouter({
      backend: backendOf(() => {
        throw new Error('/home/someone/internal');
      }),
    });
    const task = await send('a private prompt');
    expect(task.metadata.errorCode).toBe('backend_failed');
    expect(JSON.stringify(task)).not.toContain('internal');
    expect(logLines.join()).toContain('/home/someone/internal');
    expect(logLines.join()).not.toContain('private prompt');
  });

  test('an event that is changed after it was yielded is stored as it was', async () => {
    const { send } = await startRouter({
      backend: backendOf(function* () {
        const event = chunk('a', { append: true });
        yield event;
        event.artifact.parts[0].text = 'b';
        yield event;
      }),
    });
    expect(answerOf(await send('go'))).toBe('ab');
  });

  test.each([
    ['no parts', [{ artifact: { artifactId: 'a', parts: [] } }], 'invalid_agent_response'],
    ['a bare string', ['text'], 'invalid_agent_response'],
    ['a value that JSON cannot hold', [{ status: {}, metadata: { n: 1n } }], 'invalid_agent_response'],
    [
      'a write to a finished artifact',
      [chunk('a', { lastChunk: true }), chunk('b')],
      'invalid_agent_response',
    ],
    ['more than maxOutputBytes', [chunk('x'.repeat(2000))], 'output_too_large'],
  ])('%s stops the turn and fails the task', async (_, events, errorCode) => {
    const run = async function* (turn) {
      yield* events;
      await aborted(turn.signal);
    };
    const { send } = await startRouter({ backend: backendOf(run), maxOutputBytes: 1000 });
    expect(await send('go')).toMatchObject({
      status: { state: 'TASK_STATE_FAILED' },
      metadata: { errorCode },
    });
  });

  test('the first terminal status is final', async () => {
    const { send } = await startRouter({
      backend: backendOf(function* () {
        yield { status: { state: 'TASK_STATE_REJECTED', message: 'No.' } };
        yield chunk('late');
      }),
    });
    expect(await send('go')).toMatchObject({ status: { state: 'TASK_STATE_REJECTED' }, artifacts: [] });
  });
});

describe('cancel', () => {
  test('ends a running turn and a queued task, leaves others alone, and frees the context', async () => {
    const backend = echoBackend();
    const { submit, send, cancel, reach, get } = await startRouter({ backend });
    const running = await submit('hold', { contextId: 'c' });
    const queued = await submit('never', { contextId: 'c' });
    const other = await reach((await submit('hold other')).id, 'WORKING');

    expect((await cancel(queued.id)).status.state).toBe('TASK_STATE_CANCELED');
    expect((await cancel(running.id)).status.state).toBe('TASK_STATE_CANCELED');
    expect(answerOf(await send('next', { contextId: 'c' }))).toBe('next');
    expect((await get(other.id)).status.state).toBe('TASK_STATE_WORKING');
    expect(backend.runs).not.toContain('never');
  });

  test('can be repeated, and is refused once the task has completed', async () => {
    const { submit, send, cancel } = await startRouter({ backend: echoBackend() });
    const { id } = await submit('hold');
    expect(await cancel(id)).toEqual(await cancel(id));
    await expect(cancel((await send('a')).id)).rejects.toMatchObject({ code: 'TASK_NOT_CANCELABLE' });
  });

  test('does not hide that the work had completed', async () => {
    const { submit, cancel, reach } = await startRouter({
      backend: backendOf(async function* (turn) {
        await aborted(turn.signal);
        yield { status: { state: 'TASK_STATE_COMPLETED' } };
      }),
    });
    const { id } = await reach((await submit('go')).id, 'WORKING');
    expect((await cancel(id)).status.state).toBe('TASK_STATE_COMPLETED');
  });

  test('leaves behind a backend that ignores it, says so, and shuts it out', async () => {
    const [running, wake, done] = [deferred(), deferred(), deferred()];
    const { submit, cancel, get } = await startRouter({
      backend: backendOf(async function* (turn) {
        running.resolve(turn.signal);
        await wake.promise;
        yield chunk('late', { lastChunk: true });
        await turn.save({ task: 'late' }).then(done.resolve, done.resolve);
      }),
    });
    const { id } = await submit('go');
    const signal = await running.promise;
    fakeClock(['setTimeout']);
    const canceling = cancel(id);
    await aborted(signal);
    vi.advanceTimersByTime(10_000);

    const task = await canceling;
    expect(task).toMatchObject({
      status: { state: 'TASK_STATE_CANCELED' },
      metadata: { computationStopped: 'unknown' },
    });
    wake.resolve();
    expect(await done.promise).toMatchObject({ code: 'STALE_TURN' });
    expect(await get(id)).toEqual(task);
  });
});

test('the deadline stops a turn and names the setting', async () => {
  let reason;
  const run = async function* (turn) {
    vi.advanceTimersByTime(200);
    await aborted(turn.signal);
    reason = turn.signal.reason;
  };
  const { send } = await startRouter({ backend: backendOf(run), deadlineSeconds: 0.2 });
  fakeClock();
  expect(statusTextOf(await send('go'))).toMatch(
    /^TURN_DEADLINE: .*0.2 seconds and was stopped.*deadlineSeconds/,
  );
  expect(reason).toBe('deadline');
});

describe('a fallback', () => {
  const failing = (outcome, members) =>
    backendOf(() => {
      throw new RouterError('DOWN', 'It is down.', { outcome });
    }, members);

  test('takes a context whose backend did not start, and keeps it', async () => {
    const backend = failing('not-started');
    const { send } = await startRouter({ backend, fallback: echoBackend() });
    expect(await send('a', { contextId: 'c' })).toMatchObject({ metadata: { fallback: 'echo' } });
    backend.run = function* () {};
    expect(answerOf(await send('b', { contextId: 'c' }))).toBe('b');
    expect((await send('c')).metadata.fallback).toBeUndefined();
  });

  test.each([
    [undefined, 'down'],
    ['unknown', 'outcome_unknown'],
  ])('is not used when the outcome is %s', async (outcome, errorCode) => {
    const fallback = echoBackend();
    const { send } = await startRouter({ backend: failing(outcome), fallback });
    expect((await send('a')).metadata.errorCode).toBe(errorCode);
    expect(fallback.runs).toEqual([]);
  });

  test('is not used for a context that its backend has state for', async () => {
    const run = async function* (turn) {
      await turn.save({ context: 'thread' });
      throw new RouterError('DOWN', 'It is down.', { outcome: 'not-started' });
    };
    const { send } = await startRouter({ backend: backendOf(run), fallback: echoBackend() });
    expect((await send('a')).metadata.errorCode).toBe('down');
  });

  test('with a wider sandbox is refused at start', async () => {
    const backend = failing('not-started', { describe: () => ({ sandbox: 'read-only' }) });
    const fallback = echoBackend({ describe: () => ({ sandbox: 'workspace-write' }) });
    await expect(startRouter({ backend, fallback })).rejects.toThrow(
      /agents.agent.fallback: has a wider sandbox/,
    );
  });
});
