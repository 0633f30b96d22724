import { appendFileSync, closeSync, existsSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type LoadedConfig, loadFile, loadOutbound } from '../../../config-schema/index.js';
import { assertNotPlanted } from '../../../config-schema/trust.js';
import { hasCode, RouterError, type RunningRouter } from '../../../core/index.js';
import { exit } from '../../exit.js';
import type { LaunchReport } from './router-link.js';

/** The program that a relay starts when no router runs. It reports once to the relay, and is then on its own. */

const IDLE_MS = Number(process.env.A2A_ROUTER_IDLE_SECONDS ?? 300) * 1000;
const REPORT_DESCRIPTOR = 3;
const CHECK_MS = 500;
const MAX_LOG_BYTES = 5 * 1024 * 1024;

function logTo(file: string): { write(line: string): void } {
  return {
    write(line) {
      try {
        if (existsSync(file) && statSync(file).size > MAX_LOG_BYTES) renameSync(file, `${file}.1`);
        appendFileSync(file, line, { mode: 0o600 });
      } catch {
        // A full disk must not stop the router over a line of its log.
      }
    },
  };
}

function start(loaded: LoadedConfig): Promise<RunningRouter> {
  const listener = loaded.config.plugins?.find(({ opensPort }) => opensPort);
  if (listener) {
    const fix = `Run \`a2a-router start --config ${loaded.source}\`.`;
    throw new RouterError(
      'ROUTER_NOT_RUNNING',
      `No router runs, and none is started by itself, since "${listener.name}" opens a port. ${fix}`,
    );
  }
  return loaded.start({ background: true, logStream: logTo(join(loaded.stateDir, 'router.log')) });
}

async function launch(file: string | undefined): Promise<{ report: LaunchReport; router?: RunningRouter }> {
  let stateDir: string | undefined;
  try {
    // Codex starts relays by itself, in its workspace, so even a --config is no sign that the owner has looked.
    if (file !== undefined)
      assertNotPlanted(
        file,
        'If you trust it, move it out of there, or keep `a2a-router start --config` running on it.',
      );
    const loaded = await (file === undefined ? loadOutbound() : loadFile(file));
    stateDir = loaded.stateDir;
    // It outlives the thread whose folder it was started in.
    process.chdir(existsSync(homedir()) ? homedir() : '/');
    return { report: { stateDir }, router: await start(loaded) };
  } catch (error) {
    return { report: { stateDir, error: hasCode(error, 'STATE_LOCKED') ? undefined : String(error) } };
  }
}

function tellRelay(report: LaunchReport): void {
  try {
    writeFileSync(REPORT_DESCRIPTOR, `${JSON.stringify(report)}\n`);
    closeSync(REPORT_DESCRIPTOR);
  } catch {
    // The relay has gone, and the next one will find the router.
  }
}

async function stopWhenIdle(router: RunningRouter): Promise<void> {
  for (let busyAt = Date.now(); Date.now() - busyAt < IDLE_MS;) {
    await sleep(CHECK_MS);
    if (!(await router.isIdle().catch(() => false))) busyAt = Date.now();
  }
  await router.stop();
}

const { report, router } = await launch(process.argv[2]);
tellRelay(report);
if (router) {
  process.on('unhandledRejection', (err) =>
    router.log.error({ err }, 'a promise was rejected and nothing handled it'),
  );
  process.on('SIGTERM', () => void router.stop());
  // The router logs how a reload has ended.
  process.on('SIGHUP', () => void router.reload().catch(() => undefined));
  await Promise.race([stopWhenIdle(router), router.stopped]);
  // The answer to `a2a-router stop` is still on its way.
  await sleep(100);
}
exit();
