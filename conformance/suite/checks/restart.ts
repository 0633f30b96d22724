import { isDeepStrictEqual } from 'node:util';
import { assume, demand } from '../check.js';
import { Server } from '../server.js';
import { sampleOf, Session } from '../session.js';
import { at, listAt, textAt } from '../wire/json.js';
import { isTerminal, stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';

/** It runs last, since the server may come back on other ports. */
export const restartCheck: BindingCheck = {
  id: 'restart.keeps-tasks',
  section: 'architecture.md',
  level: 'MUST',
  title: 'After a restart an ended task is unchanged, and one that was at work can still end',
  on: 'first',
  turns: 2,
  async run(before) {
    const { options, prompts } = before.server;
    assume(options.restart, 'the server cannot be restarted from outside');
    const sent = await before.send(before.message());
    const ended = sampleOf(at(sent.result, 'task'), sent);
    assume(isTerminal(stateOf(ended.task)), 'the task did not end');
    const open = prompts.long ? await before.running() : await before.start('complete');

    // The old ports are free for anyone now, so nothing more is sent to them.
    before.forget();
    const server = await Server.discover(await options.restart(), options);
    try {
      const after = new Session(server, await server.client(before.binding));
      const kept = await after.call('GetTask', { id: ended.id });
      const gistOf = (task: unknown): unknown => [stateOf(task), listAt(task, 'artifacts')];
      demand(
        isDeepStrictEqual(gistOf(kept.result), gistOf(ended.task)),
        'the ended task as it was',
        ended,
        kept,
      );
      const found = await after.call('GetTask', { id: open.id });
      demand(textAt(found.result, 'id') === open.id, 'the task that was at work', open, found);
      await after.call('CancelTask', { id: open.id });
      const last = await after.watchTask(open.id, isTerminal);
      demand(
        isTerminal(stateOf(last.result)),
        'the task that was at work to end, at the latest by a cancel',
        last,
      );
    } finally {
      await server.close();
    }
  },
};
