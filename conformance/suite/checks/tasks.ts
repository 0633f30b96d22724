import { isDeepStrictEqual } from 'node:util';
import { advise, assume, demand, Skip } from '../check.js';
import { newId } from '../session.js';
import type { Binding } from '../wire/client.js';
import { at, listAt, textAt } from '../wire/json.js';
import { demandTask } from '../wire/shapes.js';
import { isTerminal, stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';

const BINDINGS: Binding[] = ['JSONRPC', 'HTTP+JSON', 'GRPC'];

/** What every binding has to show alike, whichever default values it writes out. */
const gistOf = (task: unknown): unknown => ({
  ids: [textAt(task, 'id'), textAt(task, 'contextId')],
  state: stateOf(task),
  artifacts: listAt(task, 'artifacts').map((artifact) => [
    textAt(artifact, 'artifactId'),
    listAt(artifact, 'parts').map((part) => ['text', 'raw', 'url', 'data'].map((key) => at(part, key))),
  ]),
});

export const taskChecks: BindingCheck[] = [
  {
    id: 'task.get',
    section: '§3.1.3, §5.7',
    level: 'MUST',
    title: 'GetTask answers with the bare task',
    async run(session) {
      const { id } = await session.first();
      const reply = await session.call('GetTask', { id });
      demand(textAt(reply.result, 'id') === id, `the bare task ${id}`, reply);
      demandTask(reply.result, reply);
    },
  },
  {
    id: 'task.unknown',
    section: '§3.3.2',
    level: 'MUST',
    title: 'An unknown task can be neither read nor canceled',
    async run(session) {
      for (const operation of ['GetTask', 'CancelTask']) {
        const reply = await session.call(operation, { id: newId() });
        session.demandError(reply, 'TASK_NOT_FOUND', `${operation} of an unknown task`);
      }
    },
  },
  {
    id: 'task.same-everywhere',
    section: '§5.1',
    level: 'MUST',
    title: 'Every other binding shows the same task',
    async run(session) {
      const sample = await session.finished();
      let compared = 0;
      for (const binding of BINDINGS.filter((other) => other !== session.binding)) {
        const client = await session.server.client(binding).catch((error: unknown) => {
          if (!(error instanceof Skip)) throw error;
        });
        if (!client) continue;
        const reply = await client.call('GetTask', { id: sample.id });
        demand(
          isDeepStrictEqual(gistOf(reply.result), gistOf(sample.task)),
          `the same task on ${binding}`,
          sample,
          reply,
        );
        compared += 1;
      }
      assume(compared > 0, 'the card offers one binding only');
    },
  },
  {
    id: 'task.message-ids',
    section: '§1.4, §4.1.4',
    level: 'MUST',
    title: "An agent's messages name their task and context",
    on: 'first',
    needs: 'ask',
    turns: 1,
    async run(session) {
      const reply = await session.send(session.message('ask'));
      const task = at(reply.result, 'task');
      const messages = [at(task, 'status.message'), ...listAt(task, 'history')].filter(
        (message) => textAt(message, 'role') === 'ROLE_AGENT',
      );
      assume(messages.length > 0, 'the task holds no message of the agent');
      for (const message of messages) {
        demand(textAt(message, 'taskId') === textAt(task, 'id'), "the taskId on the agent's messages", reply);
        const hasContext = textAt(message, 'contextId') === textAt(task, 'contextId');
        demand(hasContext, "the contextId on the agent's messages", reply);
      }
    },
  },
  {
    id: 'task.artifact-ids',
    section: '§1.4, §4.1.7',
    level: 'MUST',
    title: 'Artifact ids are unique in their task',
    async run(session) {
      const sample = await session.finished();
      const ids = listAt(sample.task, 'artifacts').map((artifact) => textAt(artifact, 'artifactId'));
      assume(ids.length > 0, 'the task has no artifact');
      demand(new Set(ids).size === ids.length, 'each artifactId once', sample);
    },
  },
  {
    id: 'task.result-artifact',
    section: '§3.7',
    level: 'SHOULD',
    title: 'A result is an artifact',
    async run(session) {
      const sample = await session.finished();
      assume(stateOf(sample.task) === 'TASK_STATE_COMPLETED', 'the task did not complete');
      demand(listAt(sample.task, 'artifacts').length > 0, 'an artifact on the completed task', sample);
    },
  },
  {
    id: 'task.history-length',
    section: '§1.4, §3.2.4',
    level: 'MUST',
    title: 'historyLength limits the history of GetTask and ListTasks',
    async run(session) {
      const { id, contextId } = await session.finished();
      for (const historyLength of [0, 1]) {
        const reply = await session.call('GetTask', { id, historyLength });
        const page = await session.call('ListTasks', { contextId, historyLength });
        const fits = (task: unknown): boolean => listAt(task, 'history').length <= historyLength;
        demand(!reply.error && fits(reply.result), `a task with at most ${historyLength} messages`, reply);
        demand(
          listAt(page.result, 'tasks').every(fits),
          `at most ${historyLength} messages in each task`,
          page,
        );
      }
    },
  },
  {
    id: 'cancel.running',
    section: '§1.4, §3.1.5',
    level: 'MUST',
    title: 'A canceled task is returned and stays canceled, also on a second cancel',
    needs: 'long',
    turns: 1,
    async run(session) {
      const { id } = await session.running();
      const reply = await session.call('CancelTask', { id });
      assume(!session.isError(reply, 'TASK_NOT_CANCELABLE'), 'the agent would not cancel the long task');
      demand(textAt(reply.result, 'id') === id, `the bare task ${id}`, reply);
      const ended = await session.watchTask(id, isTerminal);
      const isCanceled = stateOf(ended.result) === 'TASK_STATE_CANCELED';
      demand(
        isCanceled || stateOf(reply.result) !== 'TASK_STATE_CANCELED',
        'the task to stay CANCELED',
        reply,
        ended,
      );
      advise(isCanceled, 'TASK_STATE_CANCELED', reply, ended);
      const again = await session.call('CancelTask', { id });
      const isSame =
        stateOf(again.result) === 'TASK_STATE_CANCELED' || session.isError(again, 'TASK_NOT_CANCELABLE');
      advise(isSame, 'the canceled task or TASK_NOT_CANCELABLE for a second cancel', again);
    },
  },
  {
    id: 'cancel.finished',
    section: '§3.1.5, §3.3.2',
    level: 'MUST',
    title: 'A task that has ended cannot be canceled',
    async run(session) {
      const { id } = await session.finished();
      session.demandError(
        await session.call('CancelTask', { id }),
        'TASK_NOT_CANCELABLE',
        'a task that has ended',
      );
    },
  },
];
