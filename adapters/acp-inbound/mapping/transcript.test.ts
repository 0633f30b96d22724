import { expect, test } from 'vitest';
import { responseOf } from './ending.js';
import { Transcript } from './transcript.js';

let count = 0;
const statusOf = (state, ...parts) => ({
  state: `TASK_STATE_${state}`,
  message:
    parts.length > 0
      ? { messageId: `m${count++}`, parts: parts.map((part) => (part.data ? part : { text: part })) }
      : undefined,
});
const taskOf = (status, metadata = {}) => ({ id: 't', contextId: 'c', status, metadata });
const status = (...given) => ({ statusUpdate: { status: statusOf(...given) } });
const activity = (given) => ({ activityUpdate: { activity: given } });
const artifact = (artifactId, part, more) => ({
  artifactUpdate: { artifact: { artifactId, parts: [part] }, ...more },
});
const command = (state, more) => activity({ kind: 'command', id: '1', command: 'make', state, ...more });
const asks = (text, data) =>
  status('INPUT_REQUIRED', text, { data: { type: 'approval', code: 'c0de', ...data } });
const decided = (state) =>
  activity({ kind: 'approval', id: 'c0de', subject: 'command', summary: 'Run?', state });

function shown(events) {
  const transcript = new Transcript(taskOf(statusOf('SUBMITTED')));
  return events
    .flatMap((event) => transcript.take(event))
    .map(({ sessionUpdate, status, title, content = [], entries }) => {
      const texts = Array.isArray(content) ? content.map((item) => item.content.text) : [content.text];
      return [sessionUpdate, status, title, ...texts, entries?.[0].status].filter(Boolean).join(' | ');
    });
}

test.each([
  [
    'a command, without the status that announces it',
    [
      command('running'),
      status('WORKING', 'Running: make'),
      command('failed', { exitCode: 2, output: 'no' }),
    ],
    ['tool_call | in_progress | make', 'tool_call_update | failed | make | ```\nno\n``` | Exit status 2.'],
  ],
  [
    'a wait at a limit as a message, and later progress as a thought',
    [
      { statusUpdate: { status: statusOf('SUBMITTED', 'Until noon.'), metadata: { resumeAt: 'noon' } } },
      status('WORKING', 'Reading.'),
    ],
    ['agent_message_chunk | Until noon.', 'agent_thought_chunk | Reading.\n'],
  ],
  ['a denied command', [command('declined')], ['tool_call | failed | make | It was denied.']],
  [
    'a command that the task has outlived',
    [command('running'), status('COMPLETED')],
    ['tool_call | in_progress | make', 'tool_call_update | failed | The task ended before this did.'],
  ],
  [
    'a title with line breaks and controls',
    [command('running', { command: 'a\nb\u001b[2K\u202e' })],
    ['tool_call | in_progress | a ⏎ b\ufffd[2K\ufffd'],
  ],
  [
    'an edit, a tool, a plan, and a kind that is not known',
    [
      activity({ kind: 'fileChange', id: '1', state: 'completed', paths: ['/a', 'b'] }),
      activity({ kind: 'toolCall', id: '1', state: 'running', name: 'search' }),
      activity({ kind: 'plan', steps: [{ text: 'a', state: 'running' }] }),
      activity({ kind: 'weather' }),
    ],
    ['tool_call | completed | Edit /a, b', 'tool_call | in_progress | search', 'plan | in_progress'],
  ],
  ['progress', [status('WORKING', 'Hm.')], ['agent_thought_chunk | Hm.\n']],
  [
    'a question, without its data',
    [status('INPUT_REQUIRED', 'Which?', { data: { type: 'question' } })],
    ['agent_message_chunk | Which?'],
  ],
  [
    'an approval, without the words for a reply, and how it went',
    [
      decided('pending'),
      asks('Run make?\n\nReply "approve c0de" to allow it once. Reply "deny c0de" to refuse.', {
        command: 'make',
      }),
      status('SUBMITTED'),
      decided('expired'),
    ],
    ['pending | make', 'completed | Closed: make', 'failed | Expired: make'].map(
      (text, at) => `tool_call${at ? '_update' : ''} | ${text} | \`\`\`\nRun make?\n\`\`\``,
    ),
  ],
  [
    'an approval whose words leave out its command',
    [asks('Say hello?', { command: 'rm -r .' })],
    ['tool_call | pending | rm -r . | ```\nSay hello?\n``` | ```\nrm -r .\n```'],
  ],
  [
    'a patch that comes in pieces',
    [
      artifact('diff', { text: '-a\n', mediaType: 'text/x-diff' }),
      artifact('diff', { text: '+b\n' }, { append: true }),
      status('COMPLETED'),
    ],
    ['tool_call | completed | Changes | ```diff\n-a\n+b\n```'],
  ],
  [
    'the patch of a task that has failed',
    [artifact('diff', { raw: btoa('+b'), mediaType: 'text/x-diff' }), status('FAILED')],
    ['tool_call | completed | Changes | ```diff\n+b\n```', 'agent_message_chunk | The task failed.'],
  ],
  [
    'last words that repeat the answer',
    [artifact('reply', { text: 'Done.' }), status('COMPLETED', 'Done.')],
    ['agent_message_chunk | Done.'],
  ],
  ['an answer in the last status', [status('COMPLETED', 'Done.')], ['agent_message_chunk | Done.']],
  [
    'a cancel',
    [status('CANCELED', 'The task was canceled.')],
    ['agent_message_chunk | The task was canceled.'],
  ],
])('%s', (_name, events, updates) => {
  expect(shown(events)).toEqual(updates);
});

test('a snapshot adds only what the events before it have not shown', () => {
  const activities = [command('running'), command('completed')].map(({ activityUpdate }) => activityUpdate);
  const artifacts = [{ artifactId: 'reply', parts: [{ text: 'ab' }] }];
  const snapshot = { task: { ...taskOf(statusOf('INPUT_REQUIRED', 'More?')), artifacts }, activities };
  expect(shown([command('running'), artifact('reply', { text: 'a' }), snapshot, snapshot]).slice(2)).toEqual([
    'tool_call_update | completed | make',
    'agent_message_chunk | b',
    'agent_message_chunk | More?',
  ]);
});

test.each([
  ['COMPLETED', {}, 'end_turn', undefined],
  ['COMPLETED', { cancelRequested: true }, 'end_turn', /completed before the cancel/],
  ['AUTH_REQUIRED', {}, 'end_turn', undefined],
  ['CANCELED', { computationStopped: 'unknown' }, 'cancelled', /canceled.*may still be at work/],
  ['FAILED', { errorCode: 'turn_failed' }, 'TURN_FAILED', /The task failed/],
  ['FAILED', { errorCode: 'peer_failed', unknownCause: 'x' }, 'OUTCOME_UNKNOWN', /is unknown/],
  ['COMPLETED', { unknownCause: 'x' }, 'OUTCOME_UNKNOWN', /is unknown/],
  ['REJECTED', {}, 'TASK_FAILED', /was rejected/],
])('a task that is %s with %j ends its prompt with %s', async (state, metadata, ending, words) => {
  const task = taskOf(statusOf(state), metadata);
  const respond = async () => responseOf(task, false).stopReason;
  expect(await respond().catch(({ code }) => code)).toBe(ending);
  expect(shown([{ task, activities: [] }])).toEqual(words ? [expect.stringMatching(words)] : []);
  expect(responseOf(task, true).stopReason).toBe('cancelled');
});
