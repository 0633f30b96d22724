import { isDeepStrictEqual } from 'node:util';
import { advise, assume, demand } from '../check.js';
import { newId, sampleOf } from '../session.js';
import { lull } from '../waiting.js';
import { at, textAt } from '../wire/json.js';
import { isTerminal, lastStateIn, stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';
import { idsIn } from './listing.js';
import { textsIn } from './streaming.js';

export const raceChecks: BindingCheck[] = [
  {
    id: 'race.duplicate-sends',
    section: '§3.3.1',
    level: 'SHOULD',
    title: 'A message that is sent twice at once makes one task',
    on: 'first',
    turns: 2,
    async run(session) {
      const message = session.message();
      const [one, other] = await Promise.all([session.send(message), session.send(message)]);
      const { id } = sampleOf(at(one.result, 'task') ?? at(other.result, 'task'), one);
      const isOneTask = [one, other].every(({ result }) => textAt(result, 'task.id') === id);
      demand(isOneTask, 'the same task for the same messageId', one, other);
    },
  },
  {
    id: 'race.concurrent-messages',
    section: '§3.4.2',
    level: 'MUST',
    title: 'Two messages at once in one context are each refused or get a task that ends',
    on: 'first',
    turns: 2,
    async run(session) {
      const contextId = newId();
      const replies = await Promise.all(
        [1, 2].map(() => session.send(session.message('complete', { contextId }))),
      );
      const taken = replies.filter(({ result }) => at(result, 'task'));
      assume(taken.length > 0, "the server made no task in a context of the client's");
      const ids = taken.map(({ result }) => textAt(result, 'task.id'));
      demand(new Set(ids).size === ids.length, 'a task of its own for each message', ...taken);
      for (const id of ids) {
        const reply = await session.watchTask(id);
        advise(isTerminal(stateOf(reply.result)), 'each task to end', reply);
      }
    },
  },
  {
    id: 'race.cancel-or-complete',
    section: '§1.4, §4.1.3',
    level: 'MUST',
    title: 'When a cancel races the end of a task, one terminal state wins for good',
    on: 'first',
    turns: 1,
    async run(session) {
      const { id } = await session.start('complete');
      const canceled = await session.call('CancelTask', { id });
      const isAnswered = !canceled.error || session.isError(canceled, 'TASK_NOT_CANCELABLE');
      demand(isAnswered, 'the task or TASK_NOT_CANCELABLE', canceled);
      const ended = await session.watchTask(id, isTerminal);
      advise(isTerminal(stateOf(ended.result)), 'the task to end', canceled, ended);
      await lull();
      const later = await session.call('GetTask', { id });
      const told = [canceled, ended].map(({ result }) => stateOf(result)).filter(isTerminal);
      demand(
        told.every((state) => state === stateOf(later.result)),
        'the first terminal state to stay',
        canceled,
        ended,
        later,
      );
    },
  },
  {
    id: 'race.dropped-stream',
    section: '§3.5.2',
    level: 'MUST',
    title: 'A task goes on when its stream is dropped',
    on: 'first',
    needs: 'long',
    turns: 1,
    async run(session) {
      session.assumeCapability('streaming');
      const stream = await session.stream('SendStreamingMessage', { message: session.message('long') });
      const { id } = sampleOf(at(stream.events[0], 'task'), stream);
      const before = await session.watchTask(id, (state) => state !== 'TASK_STATE_SUBMITTED');
      assume(
        stateOf(before.result) === 'TASK_STATE_WORKING',
        'the long prompt did not keep its task working',
      );
      stream.close();
      await lull();
      const after = await session.call('GetTask', { id });
      advise(/_(WORKING|COMPLETED)$/.test(stateOf(after.result)), 'the task to go on', stream, after);
    },
  },
  {
    id: 'race.slow-stream',
    section: '§3.5.2',
    level: 'MUST',
    title: 'A reader that pauses until the task has ended holds nothing up and misses nothing',
    on: 'first',
    turns: 1,
    async run(session) {
      session.assumeCapability('streaming');
      const stream = await session.stream('SendStreamingMessage', { message: session.message() });
      const { id } = sampleOf(at(stream.events[0], 'task'), stream);
      const ended = await session.watchTask(id);
      advise(
        !/_(SUBMITTED|WORKING)$/.test(stateOf(ended.result)),
        'the task to end though its stream is unread',
        ended,
      );
      assume(stateOf(ended.result) === 'TASK_STATE_COMPLETED', 'the task did not complete');
      await stream.drain();
      demand(lastStateIn(stream.events) === 'TASK_STATE_COMPLETED', "the task's end on the stream", stream);
      const isWhole = isDeepStrictEqual(textsIn(stream.events), textsIn([{ task: ended.result }]));
      advise(isWhole, "all of the task's text on the stream", stream, ended);
    },
  },
  {
    id: 'race.paging',
    section: '§3.1.4',
    level: 'SHOULD',
    title: 'Paging goes on rightly when the task under the cursor changes',
    on: 'first',
    needs: 'long',
    turns: 2,
    async run(session) {
      const sent = await session.send(session.message());
      const { id: resting, contextId } = sampleOf(at(sent.result, 'task'), sent);
      const { id: moving } = await session.running({ contextId });
      const query = { contextId, pageSize: 1 };
      const first = await session.call('ListTasks', query);
      const pageToken = textAt(first.result, 'nextPageToken');
      assume(
        idsIn(first).join() === moving && pageToken,
        'the first page did not hold the newest task alone',
      );
      await session.call('CancelTask', { id: moving });
      await session.watchTask(moving, isTerminal);
      const second = await session.call('ListTasks', { ...query, pageToken });
      demand(
        idsIn(second).join() === resting,
        `the unchanged task ${resting} on the next page`,
        first,
        second,
      );
    },
  },
];
