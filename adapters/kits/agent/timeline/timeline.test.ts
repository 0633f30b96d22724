import { expect, test } from 'vitest';
import { deciderOf, Timeline } from '../index.js';

const TIME = '2027-03-02T12:00:00.000Z';
const LATER = '2027-03-02T12:05:00.000Z';

const told = (activity, timestamp = TIME) => ({ type: 'activity', activity, timestamp });
const run = (id, state = 'running', more = {}) => told({ kind: 'command', id, command: id, state, ...more });
const approval = (stepId, state = 'pending', more = {}) =>
  told(
    { kind: 'approval', id: `for-${stepId}`, summary: stepId, stepId, state, ...more },
    state === 'pending' ? TIME : LATER,
  );
const status = (state, parts, more) => ({
  type: 'status',
  status: { state: `TASK_STATE_${state}`, timestamp: TIME, message: parts && { parts } },
  metadata: {},
  repeatsActivity: false,
  ...more,
});
const reply = (parts, sender = 'caller') => ({ type: 'message', message: { parts }, sender });
const steering = { type: 'steering', message: { messageId: 'm', parts: [{ text: 'Hurry.' }] } };
const delivery = (state) => ({ type: 'delivery', messageId: 'm', state });
const plan = (state, text = 'Read') => told({ kind: 'plan', steps: [{ text, state }] });
const asked = (id) => [run(id), approval(id)];
const queued = (stepId) => told({ kind: 'queuedApproval', stepId });
const parked = (resumeAt) => status('SUBMITTED', undefined, { metadata: { resumeAt } });

const [TAKEOVER, NEXT_TURN] = [{ type: 'takeover' }, { type: 'furtherTurn' }];
const LAPSED = { isLapsed: true };
const RESTARTED = { metadata: { outcome: 'unknown', unknownCause: 'router_restarted' } };
const BEGUN = [status('SUBMITTED'), status('WORKING')];

const stepsOf = (events) => new Timeline([...BEGUN, ...events]).steps.slice(BEGUN.length);
const brief = ({ kind, command, summary, state, exitCode, round, until, text }) =>
  [
    command ?? (kind === 'state' ? '' : kind),
    summary,
    state?.replace('TASK_STATE_', ''),
    exitCode,
    round,
    until,
    text,
  ]
    .filter((word) => word !== undefined && word !== '')
    .join(' ');

const CASES = [
  [
    'commands stand where they began',
    [run('a'), run('b'), run('b', 'failed', { exitCode: 2 })],
    'a running, b failed 2',
  ],
  ['a command waits for its approval', asked('a'), 'approval a pending, a waiting'],
  ['a granted one runs', [...asked('a'), approval('a', 'granted')], 'approval a granted, a running'],
  [
    'a refused one is denied at once',
    [...asked('a'), approval('a', 'refused')],
    'approval a refused, a denied',
  ],
  [
    'also if its agent calls it failed',
    [...asked('a'), approval('a', 'refused'), run('a', 'failed')],
    'approval a refused, a denied',
  ],
  [
    'but not if it has exited',
    [...asked('a'), approval('a', 'refused'), run('a', 'failed', { exitCode: 1 })],
    'approval a refused, a failed 1',
  ],
  ['a declined one has no exit status', [run('a', 'declined', { exitCode: -1 })], 'a denied'],
  [
    'an expired request denies nothing',
    [...asked('a'), approval('a', 'expired'), run('a', 'declined')],
    'approval a expired, a unapproved',
  ],
  ['an approval may come first', [approval('a'), run('a')], 'approval a pending, a waiting'],
  [
    'two commands wait in turn',
    [run('a'), run('b'), approval('a'), approval('a', 'granted'), approval('b')],
    'approval a granted, approval b pending, a running, b waiting',
  ],
  [
    'an end closes all',
    [run('a'), ...asked('b'), { type: 'cancelRequest' }, status('CANCELED')],
    'a unknown, approval b withdrawn, b unapproved, cancelRequest, CANCELED',
  ],
  [
    'a crash is told once',
    [
      run('a'),
      TAKEOVER,
      status('WORKING', [{ text: 'Looking.' }], RESTARTED),
      status('FAILED', undefined, RESTARTED),
    ],
    'a unknown, restart, progress Looking., FAILED',
  ],
  [
    'a command may be found again',
    [run('a'), TAKEOVER, run('a', 'completed', { exitCode: 0 })],
    'a completed 0, restart',
  ],
  [
    'work whose approval is queued waits, whichever is told first',
    [...asked('a'), run('b'), queued('b'), queued('c'), run('c')],
    'approval a pending, a waiting, b waiting, c waiting',
  ],
  [
    'work that was queued runs once it is granted',
    [run('a'), queued('a'), approval('a'), approval('a', 'granted')],
    'approval a granted, a running',
  ],
  [
    'the id of work that was queued may come again in the next turn',
    [run('a'), queued('a'), NEXT_TURN, run('a')],
    'a unknown, a running',
  ],
  [
    'a backend may give a command up',
    [run('a'), told({ kind: 'unawaited', id: 'a', state: 'unknown' })],
    'a unknown',
  ],
  [
    'a grant after a restart runs nothing, and the next request is another',
    [
      ...asked('a'),
      TAKEOVER,
      approval('a', 'pending', LAPSED),
      approval('a', 'granted', LAPSED),
      run('a'),
      approval('a', 'pending', { id: 'again' }),
    ],
    'approval a lapsed, a lapsed, restart, approval a pending, a waiting',
  ],
  [
    'a lapse may follow the grant',
    [...asked('a'), approval('a', 'granted'), approval('a', 'granted', LAPSED)],
    'approval a lapsed, a lapsed',
  ],
  [
    'an id that comes again has no old verdict',
    [...asked('a'), approval('a', 'refused'), NEXT_TURN, run('a')],
    'approval a refused, a denied, a running',
  ],
  [
    'checks are counted',
    ['failed', 'completed'].flatMap((end) =>
      ['running', end].map((state) => run('c', state, { purpose: 'check' })),
    ),
    'c failed 1, c completed 2',
  ],
  [
    'parking has its time',
    [run('a'), parked(LATER), parked(LATER), status('WORKING')],
    `a unknown, parked ${LATER}, WORKING`,
  ],
  ['a time that is none parks nothing', [parked('soon')], ''],
  [
    'steering is delivered',
    [steering, delivery('offered'), delivery('delivered')],
    'steering delivered Hurry.',
  ],
  ['or dropped', [steering, delivery('dropped')], 'steering dropped Hurry.'],
  ['or in doubt', [steering, delivery('offered'), delivery('dropped')], 'steering unconfirmed Hurry.'],
  [
    'a plan is ticked off in place',
    [plan('pending'), run('a'), plan('completed'), plan('pending', 'Write')],
    'plan, a running, plan',
  ],
  [
    'a status that words a command is left out',
    [run('a'), status('WORKING', [{ text: 'Running: a' }], { repeatsActivity: true })],
    'a running',
  ],
  [
    'but not one that words an unknown activity',
    [told({ kind: 'own' }), status('WORKING', [{ text: 'Own.' }], { repeatsActivity: true })],
    'progress Own.',
  ],
  [
    'an approval is not also a question',
    [
      ...asked('a'),
      status('INPUT_REQUIRED', [{ data: { type: 'approval', code: 'for-a' } }]),
      reply([{ text: 'deny' }]),
      status('SUBMITTED'),
      status('WORKING'),
      approval('a', 'refused'),
    ],
    'approval a refused, a denied',
  ],
];

test.each(CASES)('%s', (_, events, expected) => {
  expect(stepsOf(events).map(brief).join(', ')).toBe(expected);
});

test.each(CASES)('a follower that takes only the changed places has the same steps: %s', (_, events) => {
  const timeline = new Timeline();
  const copy = [];
  for (const event of [...BEGUN, ...events])
    for (const place of timeline.add([event])) copy[place] = structuredClone(timeline.steps[place]);
  expect(copy.slice(BEGUN.length)).toEqual(stepsOf(events));
});

test.each([
  [{ by: 'operator' }, 'the operator'],
  [{ by: 'caller', decider: 'alice' }, 'the caller "alice"'],
  [{ by: 'plugin', decider: 'the rule "ls"' }, 'the rule "ls"'],
])('an approval keeps who decided and when: %o', (who, words) => {
  const [step, work] = stepsOf([...asked('a'), approval('a', 'granted', who)]);
  expect([deciderOf(step), step.time, step.decidedAt, work.time]).toEqual([words, TIME, LATER, LATER]);
});

test.each([
  [false, '{"pin":"4711"}'],
  [true, ''],
])('a question has its reply, with its words unless they are secret (%s)', (isSecret, text) => {
  const question = status('INPUT_REQUIRED', [{ text: 'PIN?' }, { data: { questions: [{ isSecret }] } }]);
  expect(stepsOf([question])).toMatchObject([{ text: 'PIN?', isOpen: true }]);
  expect(
    stepsOf([question, reply([{ data: { pin: '4711' } }], 'operator'), status('WORKING')]),
  ).toMatchObject([{ isOpen: false, replies: [{ sender: 'operator', time: TIME, text }] }]);
});
