import { chunk, message } from '../../../../core/router.fixture.js';
import { Asker } from './asker.js';

export const PASSWORD = 'swordfish';

/** Asks for the password, and says whether it got the right one. */
export const passwordBackend = ({ isSecret = true } = {}) => ({
  name: 'password',
  async *run(turn) {
    const asker = new Asker(turn);
    const questions = [{ id: 'word', question: 'Password?', isSecret }];
    const { value } = turn.question
      ? (await asker.resume()).decision
      : await asker.ask({ kind: 'questions', summary: 'Password?', questions });
    yield chunk(JSON.stringify(value).includes(PASSWORD) ? 'Logged in.' : 'Wrong.', { lastChunk: true });
  },
});

/** The ways to give it to a task that asks. */
export const replies = {
  'the caller': (router, { id }) =>
    router.send({ message: message(PASSWORD, { taskId: id }) }, { agent: 'agent' }),
  'the caller, by the context': (router, { contextId }) =>
    router.send({ message: message(PASSWORD, { contextId }) }, { agent: 'agent' }),
  'the operator': (router, { id, status }) =>
    router.answerAsOperator({ id, inReplyTo: status.message.messageId, parts: [{ text: PASSWORD }] }),
};
