import { type Backend, defineBackend, defineFactory, textOf, Type } from 'a2a-router';
import { wordsIn } from './words.js';

/** The counts of a context's tasks, by task id. Counting a task again thus changes nothing. */
type Counts = Record<string, number>;

const Options = Type.Object({ unit: Type.Optional(Type.String({ default: 'words' })) });

/** Counts the words of each message, and of its whole context. */
export default defineFactory(Options, ({ unit = 'words' }): Backend =>
  defineBackend<never, Counts>({
    name: 'word-count',
    describe: () => ({ description: 'Counts words.', inputModes: ['text/plain'] }),

    async *run(turn) {
      // After a restart, `turn.question` is set and `turn.message` is already the answer.
      const needsText = !turn.question && textOf(turn.message.parts) === 'count';
      const message = needsText ? await turn.ask('What should I count?') : turn.message;

      const counts = { ...turn.saved.context, [turn.taskId]: wordsIn(message) };
      await turn.save({ context: counts });
      const total = Object.values(counts).reduce((sum, count) => sum + count);
      const text = `${wordsIn(message)} ${unit}, ${total} in all`;
      yield { artifact: { artifactId: 'reply', parts: [{ text }] }, lastChunk: true };
    },
  }),
);
