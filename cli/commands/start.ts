import { isatty } from 'node:tty';
import { type LoadedConfig, loadFile, loadInbound } from '../../config-schema/index.js';
import { deferred } from '../../core/control/index.js';
import { type RunningRouter, version } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { EXIT } from '../output/exit-status.js';
import { note, print, printJson, table } from '../output/terminal.js';

/**
 * Resolves at the first signal to stop. Further ones end the process at once, which loses no task.
 * SIGHUP is one only if it comes of a terminal that was closed, and otherwise calls `reload`.
 */
function stopSignal(reload: () => void): Promise<void> {
  const terminals = [0, 1, 2].filter(isatty);
  const received = deferred();
  let count = 0;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      if (signal === 'SIGHUP' && terminals.every(isatty)) return reload();
      // Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm.
      if (++count > 2) process.exit(EXIT.failed);
      received.resolve();
    });
  }
  return received.promise;
}

export async function runUntilStopped(
  load: () => Promise<Pick<LoadedConfig, 'start' | 'source'>>,
  json = false,
): Promise<number> {
  const started = deferred<RunningRouter>();
  // The router logs how a reload has ended.
  const signalled = stopSignal(
    () => void started.promise.then((router) => router.reload()).catch(() => undefined),
  );
  const loaded = await load();
  const router = await loaded.start();
  started.resolve(router);
  process.on('unhandledRejection', (err) =>
    router.log.error({ err }, 'a promise was rejected and nothing handled it'),
  );

  const facts = { ...router.facts(), Config: loaded.source };
  if (json) {
    printJson({ version, pid: process.pid, agents: router.agents, facts });
  } else {
    const rows = Object.entries(facts).map(([label, value]) => ['', label, value]);
    print(`a2a-router ${version} is running. Stop it with Ctrl-C.\n${table(rows)}`);
  }

  void signalled.then(() => {
    note('Stopping.');
    return router.stop();
  });
  await router.stopped;
  return EXIT.ok;
}

export async function start({ config, json }: { config?: string; json?: boolean }): Promise<number> {
  const file = await chosenConfig(config);
  return runUntilStopped(() => (file ? loadFile(file) : loadInbound()), json);
}
