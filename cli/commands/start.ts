import { type LoadedConfig, loadFile, loadInbound } from '../../config-schema/index.js';
import { deferred } from '../../core/control/index.js';
import { type RunningRouter, version } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { EXIT } from '../output/exit-status.js';
import { note, print, printJson, table } from '../output/terminal.js';
import { stopSignal } from './signals.js';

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
