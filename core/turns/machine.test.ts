import fc from 'fast-check';
import { expect, test } from 'vitest';
import { errors, RouterError } from '../index.js';
import { initialState, next } from './machine.js';

const threw = (outcome, code = 'BROKE') => ({
  kind: 'threw',
  error: new RouterError(code, 'It broke.', { outcome }),
});
const ended = (result, more) => ({ type: 'callEnded', result, canFallBack: false, now: 0, ...more });
const stop = (reason) => ({ type: 'stop', reason });
const loaded = { type: 'loaded', backend: 'a', begunBy: 'a', now: 0 };
const begun = { type: 'begun', cancelRequested: false, hasHadTurn: false, canRecover: true };
const [returned, stopped] = [ended({ kind: 'returned' }), ended({ kind: 'stopped' })];
const [unknown, notStarted] = [ended(threw('unknown')), ended(threw('not-started'), { canFallBack: true })];
const completed = ended({ kind: 'yieldedEnd', end: { type: 'end', state: 'TASK_STATE_COMPLETED' } });
const reviewing = { ...loaded, isReviewed: true };
const [reviewed, followedUp] = [{ type: 'reviewed', result: completed.result }, { type: 'followedUp' }];
const limited = ended({ kind: 'threw', error: new RouterError('SPENT', '', { limit: {} }) });
const parked = { type: 'parked', commands: [{ type: 'park' }] };
const asked = { type: 'asked', worksOn: false };
const [paused, shown, answered, resumed] = ['paused', 'shown', 'answered', 'resumed'].map((type) => ({
  type,
}));

function effectsOf(found, events) {
  let state = initialState({ found, deadlineSeconds: 100, recheckSeconds: 60, onLimit: 'wait' });
  return events.flatMap((event) => {
    const [after, ...effects] = next(state, event);
    state = after;
    return effects;
  });
}

/** A conclusion goes by what it records. */
function nameOf({ type, commands }) {
  if (type !== 'conclude') return type;
  const command = commands.at(-1);
  if (command?.type !== 'end') return command?.type ?? 'leave';
  const { errorCode, unknownCause } = command.metadata ?? {};
  return [command.state.replace('TASK_STATE_', ''), errorCode, unknownCause].filter(Boolean).join(':');
}

// prettier-ignore
test.each([
  ['a send', 'notBegun', [loaded, begun, returned], 'begin run COMPLETED'],
  ['a question', 'notBegun', [loaded, begun, asked, paused, shown, answered, resumed, returned], 'begin run pause show releaseSlot deliverAnswer COMPLETED'],
  ['a question of a backend that works on', 'notBegun', [loaded, begun, { ...asked, worksOn: true }, answered], 'begin run show deliverAnswer'],
  ['a withdrawal in a shared workspace', 'notBegun', [loaded, begun, asked, paused, shown, { type: 'withdrawn', sharesWorkspace: true }, { type: 'slotGiven' }], 'begin run pause show releaseSlot requestSlot deliverWithdrawal'],
  ['a withdrawal before the question is on disk', 'notBegun', [loaded, begun, asked, paused, { type: 'withdrawn', sharesWorkspace: true }], 'begin run pause show requestSlot deliverWithdrawal'],
  ['a shutdown before an answer is delivered', 'notBegun', [loaded, begun, asked, shown, answered, { type: 'routerStopping' }, stopped], 'begin run pause show releaseSlot deliverAnswer abort requeue'],
  ['a cancel', 'notBegun', [loaded, begun, stop('cancel'), stopped], 'begin run abort CANCELED'],
  ['a cancel that comes too late', 'notBegun', [loaded, begun, stop('cancel'), completed], 'begin run abort COMPLETED'],
  ['a cancel that is ignored', 'notBegun', [loaded, begun, stop('cancel'), { type: 'gracePeriodOver' }, returned], 'begin run abort CANCELED:stop_unconfirmed'],
  ['a cancel during the first commit', 'notBegun', [loaded, { ...begun, cancelRequested: true }, stopped], 'begin abort cancel CANCELED'],
  ['a deadline', 'notBegun', [loaded, begun, stop('deadline'), stopped], 'begin run abort FAILED:turn_deadline'],
  ['a shutdown', 'notBegun', [loaded, begun, { type: 'routerStopping' }, stopped], 'begin run abort leave'],
  ['a shutdown before the call', 'notBegun', [loaded, { type: 'routerStopping' }, begun], 'begin abort requeue'],
  ['a shutdown of work that cannot be recovered', 'notBegun', [loaded, { ...begun, canRecover: false }, { type: 'routerStopping' }, returned], 'begin run shutDownSoon COMPLETED'],
  ['a review', 'notBegun', [reviewing, begun, returned, reviewed], 'begin run review COMPLETED'],
  ['a review that asks for more', 'notBegun', [reviewing, begun, completed, followedUp, returned, reviewed], 'begin run review run review COMPLETED'],
  ['a follow-up that does not start', 'notBegun', [reviewing, begun, returned, followedUp, notStarted], 'begin run review run FAILED:broke'],
  ['a shutdown before a follow-up', 'notBegun', [reviewing, begun, returned, { type: 'routerStopping' }, followedUp], 'begin run review abort requeue'],
  ['a message just before the end', 'notBegun', [loaded, begun, returned, { type: 'steered', end: completed.result.end }, followedUp, returned], 'begin run COMPLETED review run COMPLETED'],
  ['a limit', 'notBegun', [loaded, begun, limited, parked], 'begin run park park'],
  ['a limit that a recovery finds', 'interrupted', [loaded, limited, parked], 'recover park park'],
  ['a limit at a shutdown', 'notBegun', [loaded, begun, { type: 'routerStopping' }, limited, parked], 'begin run abort park park'],
  ['a limit after a cancel', 'notBegun', [loaded, begun, stop('cancel'), limited], 'begin run abort CANCELED'],
  ['a crash in a review', 'interrupted', [{ ...reviewing, completed: completed.result.end }, reviewed], 'review COMPLETED'],
  ['a fallback', 'notBegun', [loaded, begun, notStarted, begun, returned], 'begin run begin run COMPLETED'],
  ['a fallback that does not start', 'notBegun', [loaded, begun, notStarted, begun, ended(threw('not-started', 'SECOND'), { canFallBack: true })], 'begin run begin run FAILED:broke'],
  ['an answer, which has no fallback', 'waiting', [loaded, begun, notStarted], 'begin run FAILED:broke'],
  ['a re-check that finds proof', 'notBegun', [loaded, begun, unknown, unknown, completed], 'begin run recover recover COMPLETED'],
  ['a re-check that runs out of time', 'notBegun', [loaded, begun, unknown, { ...unknown, now: 60_000 }], 'begin run recover FAILED:outcome_unknown:broke'],
  ['a recovery', 'interrupted', [loaded, completed], 'recover COMPLETED'],
  ['a recovery with no proof', 'interrupted', [loaded, ended({ kind: 'threw', error: errors.noProof() })], 'recover FAILED:outcome_unknown:router_restarted'],
  ['a recovery that proves that nothing ran', 'interrupted', [loaded, notStarted], 'recover requeue'],
  ['the same from a backend that may not have had the turn', 'interrupted', [{ ...loaded, begunBy: undefined }, notStarted], 'recover FAILED:outcome_unknown:router_restarted'],
  ['a recovery on another backend', 'interrupted', [{ ...loaded, backend: 'b' }], 'FAILED:outcome_unknown:backend_changed'],
])('%s', (_name, found, events, expected) => {
  expect(effectsOf(found, events).map(nameOf).join(' ')).toBe(expected);
});

test('whatever happens, a turn concludes once, runs nothing that had begun, and runs again only what did not start', () => {
  const others = [
    stop('cancel'),
    stop('deadline'),
    asked,
    paused,
    shown,
    answered,
    resumed,
    { type: 'routerStopping' },
    { type: 'gracePeriodOver' },
  ];
  const steps = fc.array(
    fc.constantFrom(...others, returned, stopped, unknown, notStarted, completed, 'commit'),
    { maxLength: 20 },
  );
  const property = fc.property(
    fc.constantFrom('notBegun', 'waiting', 'interrupted'),
    steps,
    (found, given) => {
      const events = [loaded];
      const pending = () =>
        effectsOf(found, events).findLast(({ type }) => /^(begin|run|recover|cancel)$/.test(type))?.type;
      for (const event of given) {
        const isCommitting =
          pending() === 'begin' && events.findLast(({ type }) => /^(begun|callEnded)$/.test(type)) !== begun;
        if (event === 'commit' ? isCommitting : event.type !== 'callEnded' || pending() !== 'begin')
          events.push(event === 'commit' ? begun : event);
      }
      const count = (name) => effectsOf(found, events).filter(({ type }) => type === name).length;
      expect(count('conclude')).toBeLessThanOrEqual(1);
      expect(count('run')).toBeLessThanOrEqual(
        found === 'interrupted' ? 0 : events.includes(notStarted) ? 2 : 1,
      );
    },
  );
  fc.assert(property, { seed: Number(process.env.SEED ?? 20261231), numRuns: 1000 });
});
