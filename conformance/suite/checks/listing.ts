import { advise, assume, demand } from '../check.js';
import { newId, type Sample } from '../session.js';
import type { Reply } from '../wire/client.js';
import { at, listAt, textAt } from '../wire/json.js';
import { stateOf } from '../wire/states.js';
import { type BindingCheck, JSON_BINDINGS } from './binding-check.js';

export const idsIn = ({ result }: Reply): string[] =>
  listAt(result, 'tasks').map((task) => textAt(task, 'id'));

const timeOf = ({ task }: Sample): string => textAt(task, 'status.timestamp');

function assumeApart(older: Sample, newer: Sample): void {
  assume(Date.parse(timeOf(older)) < Date.parse(timeOf(newer)), 'the two tasks have no distinct timestamps');
}

export const listingChecks: BindingCheck[] = [
  {
    id: 'list.filters',
    section: '§1.4, §3.1.4',
    level: 'MUST',
    title: 'ListTasks filters by context and by state',
    async run(session) {
      const { id, contextId, task } = await session.finished();
      const state = stateOf(task);
      const found = await session.call('ListTasks', { contextId, status: state });
      demand(idsIn(found).includes(id), `the task ${id}`, found);
      const unfiltered = await session.call('ListTasks', { contextId, status: 'TASK_STATE_UNSPECIFIED' });
      demand(idsIn(unfiltered).includes(id), 'TASK_STATE_UNSPECIFIED to filter nothing out', unfiltered);
      const elsewhere = await session.call('ListTasks', { contextId: newId() });
      demand(!elsewhere.error && idsIn(elsewhere).length === 0, 'no task in an unused context', elsewhere);
      const working = await session.call('ListTasks', { contextId, status: 'TASK_STATE_WORKING' });
      demand(!working.error && !idsIn(working).includes(id), 'no ended task among the working ones', working);
    },
  },
  {
    id: 'list.since',
    section: '§1.4, §3.1.4',
    level: 'MUST',
    title: 'statusTimestampAfter leaves out what is older, and includes its own instant',
    async run(session) {
      const [older, newer] = await session.pair();
      assumeApart(older, newer);
      const since = (statusTimestampAfter: string): Promise<Reply> =>
        session.call('ListTasks', { contextId: older.contextId, statusTimestampAfter });
      const atNewer = await since(timeOf(newer));
      demand(!idsIn(atNewer).includes(older.id), 'no task from before the filter', older, atNewer);
      const before = await since(new Date(Date.parse(timeOf(newer)) - 1).toISOString());
      demand(idsIn(before).includes(newer.id), 'the task from after the filter', newer, before);
      // The gRPC codec cuts times to milliseconds, so the task's own instant is not known there.
      if (session.binding === 'GRPC') return;
      advise(idsIn(atNewer).includes(newer.id), 'the task whose timestamp equals the filter', newer, atNewer);
    },
  },
  {
    id: 'list.order',
    section: '§3.1.4',
    level: 'MUST',
    title: 'Tasks are listed newest first',
    async run(session) {
      const [older, newer] = await session.pair();
      assumeApart(older, newer);
      const reply = await session.call('ListTasks', { contextId: older.contextId });
      demand(idsIn(reply).join() === `${newer.id},${older.id}`, `${newer.id} and then ${older.id}`, reply);
    },
  },
  {
    id: 'list.paging',
    section: '§3.1.4',
    level: 'MUST',
    title: 'Pages hold each task once, count all matches, and end with an empty token',
    async run(session) {
      const [older, newer] = await session.pair();
      const query = { contextId: older.contextId, pageSize: 1 };
      const first = await session.call('ListTasks', query);
      const pageToken = textAt(first.result, 'nextPageToken');
      demand(idsIn(first).length === 1 && pageToken, 'one task and a nextPageToken', first);
      demand(at(first.result, 'totalSize') === 2, 'totalSize 2, the matches before paging', first);
      const second = await session.call('ListTasks', { ...query, pageToken });
      const ids = [...idsIn(first), ...idsIn(second)];
      demand(
        ids.sort().join() === [older.id, newer.id].sort().join(),
        'each task on one page',
        first,
        second,
      );
      demand(!textAt(second.result, 'nextPageToken'), 'an empty nextPageToken on the last page', second);
    },
  },
  {
    id: 'list.page-size',
    section: '§3.1.4, §3.3.2',
    level: 'MUST',
    title: 'A pageSize outside 1 to 100 is refused',
    async run(session) {
      for (const pageSize of [-1, 101]) {
        session.demandError(
          await session.call('ListTasks', { pageSize }),
          'INVALID_PARAMS',
          `pageSize ${pageSize}`,
        );
      }
    },
  },
  {
    id: 'list.empty-page',
    section: '§3.1.4, §5.7',
    level: 'MUST',
    title: 'An empty page has all four fields',
    on: JSON_BINDINGS,
    async run(session) {
      const reply = await session.call('ListTasks', { contextId: newId() });
      demand(Array.isArray(at(reply.result, 'tasks')), 'tasks: []', reply);
      demand(at(reply.result, 'nextPageToken') === '', 'nextPageToken: ""', reply);
      demand(Number.isInteger(at(reply.result, 'pageSize')), 'a pageSize', reply);
      demand(at(reply.result, 'totalSize') === 0, 'totalSize: 0', reply);
    },
  },
  {
    id: 'list.artifacts',
    section: '§3.1.4',
    level: 'MUST',
    title: 'Artifacts are listed only when asked for',
    async run(session) {
      const { id, contextId, task } = await session.finished();
      assume(listAt(task, 'artifacts').length > 0, 'the task has no artifact');
      const ownIn = ({ result }: Reply): unknown =>
        listAt(result, 'tasks').find((item) => textAt(item, 'id') === id);
      for (const includeArtifacts of [undefined, false]) {
        const reply = await session.call('ListTasks', { contextId, includeArtifacts });
        demand(
          ownIn(reply) && at(ownIn(reply), 'artifacts') === undefined,
          'the task with no artifacts key',
          reply,
        );
      }
      const reply = await session.call('ListTasks', { contextId, includeArtifacts: true });
      advise(listAt(ownIn(reply), 'artifacts').length > 0, 'the task with its artifacts', reply);
    },
  },
];
