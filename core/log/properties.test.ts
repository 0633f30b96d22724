import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isAsking, isTerminal, TERMINAL_STATES } from '../model/states.js';
import { Snapshot } from './snapshot.js';
import { advance, apply, create, emptyTask } from './state-machine.js';

const SEEDED = { seed: Number(process.env.SEED ?? 20261231), numRuns: 1000 };
const IDENTITY = { id: 't', caller: 'c', agent: 'a', contextId: 'x', runsOn: 'a' };
const time = (at) => new Date(1000 * at).toISOString();
const stored = (value) => JSON.parse(JSON.stringify(value));

const parts = fc.string({ unit: 'binary', maxLength: 5 }).map((text) => [{ text }]);
const metadata = fc.dictionary(fc.constantFrom('a', 'b', 'bridgeState'), fc.integer(), {
  noNullPrototype: true,
});
const arrival = fc.record({
  message: fc.record({ messageId: fc.uuid(), role: fc.constant('ROLE_USER'), parts }),
});
const questionId = fc.constantFrom('q1', 'q2');
const of = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }),
});
const command = fc.oneof(
  of(4, 'answer', { arrival }),
  of(1, 'cancel'),
  of(3, 'claim', { owner: fc.constant('o') }),
  of(6, 'begin'),
  of(1, 'requeue'),
  of(2, 'save', { saved: fc.jsonValue({ maxDepth: 2 }) }),
  of(3, 'progress', { parts: fc.option(parts, { nil: undefined }), metadata }),
  of(10, 'artifact', {
    artifact: fc.record({ artifactId: fc.constantFrom('one', 'two'), parts }),
    append: fc.boolean(),
    lastChunk: fc.integer({ min: 0, max: 4 }).map((n) => n === 0),
  }),
  of(4, 'ask', {
    state: fc.constant('TASK_STATE_INPUT_REQUIRED'),
    question: fc.record({ id: questionId, parts }),
  }),
  of(2, 'withdraw', { questionId }),
  of(1, 'end', { state: fc.constantFrom(...TERMINAL_STATES) }),
);

/** Every step of a task's life, each with its command, the record before it and the log after it. */
function lifeOf(first, commands) {
  let { task, entries: log } = create(IDENTITY, first, {}, time(0));
  return commands.map((given, at) => {
    const [before, untouched] = [task, stored(task)];
    let entries = [];
    try {
      ({ task, entries } = advance(before, [given], time(at + 1)));
    } catch (error) {
      expect([given.type, error.code]).toEqual(['answer', 'TASK_NOT_ASKING']);
    }
    expect(stored(before)).toEqual(untouched);
    return { given, before, task, entries, log: (log = [...log, ...entries]) };
  });
}

const forEachStep = (check) =>
  fc.assert(
    fc.property(arrival, fc.array(command, { maxLength: 40, size: 'max' }), (...life) =>
      lifeOf(...life).forEach(check),
    ),
    { ...SEEDED, numRuns: 300 },
  );

function snapshotOf(task, log) {
  const snapshot = new Snapshot(task);
  for (const entry of stored(log)) snapshot.add(entry);
  return snapshot;
}

test('whatever is commanded, an end is final, a question is open just while the task asks, and only a question takes an answer', () => {
  forEachStep(({ given, before, task, entries }) => {
    if (isTerminal(before.status.state)) expect(entries).toEqual([]);
    expect(task.question !== undefined).toBe(isAsking(task.status.state));
    const isAnswered = given.type === 'answer' && isAsking(before.status.state) && !before.cancelRequested;
    expect(task.attempt.number).toBe(before.attempt.number + Number(isAnswered));
    expect(task.claim?.epoch ?? 0).toBeGreaterThanOrEqual(before.claim?.epoch ?? 0);
    expect(task.metadata.resultId !== null).toBe(
      isTerminal(task.status.state) || isAsking(task.status.state),
    );
  });
});

test('the stored log, replayed from nothing, gives the record at every step', () => {
  forEachStep(({ task, log }) => {
    const replayed = emptyTask(IDENTITY, time(0));
    for (const entry of stored(log)) apply(replayed, entry);
    expect([stored(replayed), log.map(({ seq }) => seq)]).toEqual([stored(task), log.map((_, at) => at + 1)]);
  });
});

test('a finished artifact is in every later snapshot, as it was', () => {
  forEachStep(({ before, task, log }) => {
    const finished = before.artifacts.filter((one) => one.finished).map(({ id }) => id);
    const shown = (record) =>
      snapshotOf(record, log.slice(0, record.seq))
        .task()
        .artifacts.filter(({ artifactId }) => finished.includes(artifactId));
    expect(shown(task)).toHaveLength(finished.length);
    expect(shown(task)).toEqual(shown(before));
  });
});
