import { writeFileSync } from 'node:fs';
import type { Logger } from 'pino';
import { ConfigError, errors, hasCode } from './api/errors.js';
import type { RunningRouter } from './api/router.js';
import { controlMethods } from './control/control-methods.js';
import { type ControlMethod, serveControl } from './control/control-server.js';
import { defaultStorage } from './control/default-storage.js';
import { elsewhereNoteIn, ownStateFolder } from './control/state-folder.js';
import { Assembly } from './members/assembly.js';
import { factsOf, startError } from './members/members.js';
import type { Plan } from './members/plan.js';
import { Reloader } from './members/reloader.js';
import { Roster } from './members/roster.js';
import { deferred } from './model/deferred.js';
import { isAsking } from './model/states.js';
import { releaseIfClosed } from './router/contexts.js';
import type { Storage } from './store/contract.js';
import { routerIdIn } from './store/records.js';
import { drain } from './turns/drain.js';

type Undo = () => Promise<void> | void;

async function openStorage({ plugins, secrets, log, stateDir, options }: Plan): Promise<Storage> {
  const [use, second] = plugins.filter(({ member }) => member.storage !== undefined);
  if (!use?.member.storage) return defaultStorage(stateDir);
  if (second)
    throw new ConfigError(
      [{ path: second.path, message: `gives a store, as ${use.path} does. Keep one.` }],
      options.file,
    );
  writeFileSync(elsewhereNoteIn(stateDir), '', { mode: 0o600 });
  return use.member
    .storage({ log, stateDir, secret: (name) => secrets.value(name) })
    .catch((error: unknown) => {
      throw startError(error, use, options.file);
    });
}

/** Runs every step, newest first, even if one fails. */
async function unwind(steps: Undo[], log: Logger): Promise<void> {
  for (const step of steps.toReversed()) {
    try {
      await step();
    } catch (err) {
      log.error({ err }, 'a part of the router did not stop cleanly');
    }
  }
}

/** Takes the state folder, starts the backends and plugins, and picks up the tasks that the last router left. */
export async function startRouter(plan: Plan): Promise<RunningRouter> {
  const { log, stateDir } = plan;
  const folder = ownStateFolder(stateDir);
  const undo: Undo[] = [folder.release];
  const methods = deferred<Map<string, ControlMethod>>();
  try {
    // The socket is open for as long as the folder is owned, so that a router is also found while it starts or stops.
    undo.push(await serveControl(stateDir, methods.promise, log));
    const storage = await openStorage(plan);
    const { store, queue, sharing } = storage;
    undo.push(
      () => store.close(),
      () => queue.close(),
    );
    const assembly = new Assembly(plan, storage, await routerIdIn(store));
    const { dispatcher } = assembly;
    const roster = new Roster(assembly);
    const reloader = new Reloader(assembly, roster);
    undo.push(() => roster.stop());
    await roster.start(assembly.current);
    await assembly.current.hooks.configured.promise();
    undo.push(
      () => assembly.current.socketServices.close(),
      () => assembly.current.reader.close(),
      () => dispatcher.stop(),
      () => reloader.close(),
    );
    await sharing?.start({
      dispatch: (context) => dispatcher.dispatch(context),
      release: (context) => releaseIfClosed(assembly.current, context),
      append: (taskId, decide) => assembly.current.notifier.append(taskId, decide),
      notifyFor: (names) => assembly.current.notifier.catchUp(names),
    });
    await dispatcher.start();

    const stopped = deferred();
    let stopping: Promise<void> | undefined;
    const stop = (): Promise<void> => (stopping ??= unwind(undo, log).then(stopped.resolve));
    const router: RunningRouter = Object.assign(roster.owner.router, {
      stateDir,
      stopped: stopped.promise,
      facts() {
        const { agents, config } = assembly.current.plan;
        return { ...factsOf([...agents.values()], config.plugins), State: stateDir };
      },
      isIdle: async ({ butWaiting = false } = {}) =>
        (await store.heads()).every(({ status }) => butWaiting && isAsking(status.state)) &&
        assembly.current.socketServices.count === 0,
      reload: reloader.reload.bind(reloader),
      drain: (signal?: AbortSignal) => drain(dispatcher, stop, signal),
      stop,
    });
    methods.resolve(controlMethods(router, () => assembly.current.socketServices, plan.options));
    return router;
  } catch (error) {
    methods.reject(errors.routerNotRunning(stateDir));
    await unwind(undo, log);
    if (hasCode(error, 'WITHIN_AGENT_REACH')) folder.discardIfNew();
    throw error;
  }
}
