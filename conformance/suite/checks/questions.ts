import { advise, assume, demand } from '../check.js';
import { newId, type Sample, sampleOf, type Session } from '../session.js';
import { at, listAt, textAt } from '../wire/json.js';
import { stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';

async function interrupted(session: Session, prompt: 'ask' | 'auth'): Promise<Sample> {
  const wanted = prompt === 'ask' ? 'TASK_STATE_INPUT_REQUIRED' : 'TASK_STATE_AUTH_REQUIRED';
  const reply = await session.send(session.message(prompt));
  const sample = sampleOf(at(reply.result, 'task'), reply);
  assume(stateOf(sample.task) === wanted, `the ${prompt} prompt left its task in ${stateOf(sample.task)}`);
  return sample;
}

export const questionChecks: BindingCheck[] = [
  {
    id: 'question.answer',
    section: '§3.4.3',
    level: 'MUST',
    title: "An answer is refused under another context, and taken with only the task's id",
    on: 'first',
    needs: 'ask',
    turns: 2,
    async run(session) {
      const { id, contextId } = await interrupted(session, 'ask');
      const stray = await session.send(session.message('answer', { taskId: id, contextId: newId() }));
      demand(stray.error, "an error for a contextId that is not the task's", stray);
      const reply = await session.send(session.message('answer', { taskId: id }));
      demand(textAt(reply.result, 'task.id') === id, `the task ${id} to go on`, reply);
      demand(textAt(reply.result, 'task.contextId') === contextId, `the context ${contextId}`, reply);
    },
  },
  {
    id: 'question.history-newest',
    section: '§1.4, §3.2.4',
    level: 'MUST',
    title: 'A cut history keeps the newest messages, and only the reply is cut',
    on: 'first',
    needs: 'ask',
    turns: 2,
    async run(session) {
      const { id, contextId } = await interrupted(session, 'ask');
      const answer = session.message('answer', { taskId: id, contextId });
      const answered = await session.send(answer, { historyLength: 0 });
      demand(
        listAt(answered.result, 'task.history').length === 0,
        'no history in the reply to the send',
        answered,
      );
      await session.watchTask(id);
      const whole = await session.call('GetTask', { id, historyLength: 1000 });
      const ids = listAt(whole.result, 'history').map((message) => textAt(message, 'messageId'));
      assume(ids.length > 1, 'the task keeps fewer than two messages');
      const cut = await session.call('GetTask', { id, historyLength: 1 });
      const kept = listAt(cut.result, 'history').map((message) => textAt(message, 'messageId'));
      demand(kept.length <= 1, 'at most one message', cut);
      advise(
        kept.every((messageId) => messageId === ids.at(-1)),
        'only the newest message',
        whole,
        cut,
      );
    },
  },
  {
    id: 'question.auth-required',
    section: '§7.6.1',
    level: 'MUST',
    title: 'AUTH_REQUIRED comes with a message that says what is wanted',
    on: 'first',
    needs: 'auth',
    turns: 1,
    async run(session) {
      const sample = await interrupted(session, 'auth');
      demand(listAt(sample.task, 'status.message.parts').length > 0, 'a status message', sample);
    },
  },
];
