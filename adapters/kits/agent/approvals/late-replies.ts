import { type Plugin, RouterError } from '../../../../core/index.js';
import { isDecision } from './decision.js';

/** Keeps a reply to an approval that has closed from steering its task, whose agent would read it as consent. */
export const lateReplies: Plugin = {
  name: 'late-replies',
  setup(router) {
    router.hooks.task.admit.tap('late-replies', ({ isSteering, message }) => {
      if (!isSteering || !isDecision(message)) return;
      throw new RouterError(
        'TASK_NOT_ASKING',
        'The task waits for no approval and takes no answer, so this reply was not passed on. To steer it, use other words.',
      );
    });
  },
};
