import { loadConfig } from '../config-schema/index.js';
import { deferred, version } from '../core/index.js';
import { EXIT } from './exit-status.js';
import { note, print, printJson, table } from './terminal.js';

/** Resolves at the first signal to stop. Further ones end the process at once, which loses no task. */
function stopSignal(): Promise<void> {
  const received = deferred();
  let count = 0;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      // Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm.
      if (++count > 2) process.exit(EXIT.failed);
      received.resolve();
    });
  }
  return received.promise;
}

export async function start(options: { config?: string; json?: boolean }): Promise<number> {
  const signalled = stopSignal();
  const loaded = await loadConfig(options.config);
  const router = await loaded.start();
  process.on('unhandledRejection', (err) =>
    router.log.error({ err }, 'a promise was rejected and nothing handled it'),
  );

  const facts = { ...router.facts(), Config: loaded.source };
  if (options.json) {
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
