import { defineFactory, definePlugin, RouterError, Type } from 'a2a-router';
import { wordsIn } from './words.js';

const Options = Type.Object({ maxWords: Type.Integer({ minimum: 1 }) });

/** Refuses long messages to any agent, and notes the length of the others in their task's metadata. */
export default defineFactory(Options, ({ maxWords }) =>
  definePlugin({
    name: 'word-limit',
    setup(router) {
      router.hooks.task.admit.tap('word-limit', ({ message, metadata }) => {
        if (wordsIn(message) > maxWords)
          throw new RouterError('TOO_MANY_WORDS', `Use at most ${maxWords} words.`, {
            field: 'message.parts',
          });
        metadata.words = wordsIn(message);
      });
    },
  }),
);
