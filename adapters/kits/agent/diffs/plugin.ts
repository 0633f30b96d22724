import { defineFactory, isTerminal, type Plugin, Type } from '../../../../core/index.js';
import { Recorder } from './recorder.js';
import { Repositories } from './repositories.js';

const NAME = 'git-diff';
/** After other plugins, which may choose another workspace or return the changes themselves. */
const LATE = { name: NAME, stage: 100 };

const Options = Type.Object({
  agents: Type.Optional(
    Type.Array(Type.String(), { description: 'By default, every agent that has a workspace.' }),
  ),
});

/**
 * Has each task in a git repository return all that it changed, as the artifact `diff`. Config files and the built-in
 * coding backends add it by themselves.
 *
 * @example
 * plugins: [gitDiff()]
 */
export const gitDiff = defineFactory(Options, ({ agents }): Plugin => {
  let started: Recorder | undefined;
  return {
    name: NAME,
    setup(router, host) {
      router.assertAgents(agents ?? []);
      if (router.agents.every((agent) => router.describe(agent).workspace === undefined)) return;
      const recorder = (started = new Recorder(router, host, new Repositories(router, host, router.agents)));
      const { prepare, event, pause, resume, finish, settled } = router.hooks.task;
      prepare.tapPromise(LATE, (preparation) =>
        recorder.prepare(preparation, agents?.includes(preparation.agent) ?? true),
      );
      event.tapPromise(NAME, (given, turn) => recorder.label(given, turn));
      pause.tapPromise(NAME, (turn) => recorder.pause(turn));
      resume.tapPromise(NAME, (turn) => recorder.resume(turn));
      finish.tapPromise(LATE, (ending) => recorder.finish(ending));
      // First, so that no other plugin's work or error comes before it.
      settled.tapPromise({ name: NAME, stage: -100 }, async ({ task }) => {
        if (isTerminal(task.status.state)) await recorder.discard(task.id);
      });
    },
    start: () => started?.open(),
    stop: () => started?.close(),
  };
});
