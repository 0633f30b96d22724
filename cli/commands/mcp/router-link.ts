import { setTimeout as sleep } from 'node:timers/promises';
import { fingerprintOf, relaySettings, type RelaySettings } from '../../../config-schema/relay-settings.js';
import { type Attachment, ControlClient, errors, hasCode } from '../../../core/control/index.js';

const TRIES = 8;
const BETWEEN_TRIES_MS = 100;

export interface LaunchReport {
  /** Known if the config could be read. */
  stateDir?: string;
  /** Why no router was started, unless that is because one runs. */
  error?: string;
}

/** Starts a router in a session of its own, since Codex ends a relay's whole process group. */
async function launch({ file }: RelaySettings): Promise<LaunchReport> {
  const { fork } = await import('node:child_process');
  const options = {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'] satisfies ('ignore' | 'ipc')[],
  };
  const child = fork(new URL('./background-router.js', import.meta.url), file ? [file] : [], options);
  return new Promise<LaunchReport>((resolve, reject) => {
    child.once('message', resolve).once('error', reject);
    child.once('disconnect', () => resolve({ error: 'The router ended as it started.' }));
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}

/** `undefined` means that no router runs there now. */
async function attachAt(stateDir: string, { hash }: RelaySettings): Promise<Attachment | undefined> {
  const client = new ControlClient(stateDir);
  try {
    return await client.attach('mcp', fingerprintOf(hash)).catch(async (error: unknown) => {
      if (!hasCode(error, 'SETTINGS_DIFFER')) throw error;
      if (await client.makeWay()) return undefined;
      return client.attach('mcp', { ...fingerprintOf(hash), settles: true });
    });
  } catch (error) {
    if (['ROUTER_NOT_RUNNING', 'ROUTER_STOPPING', 'ROUTER_GONE'].some((code) => hasCode(error, code)))
      return undefined;
    throw error;
  }
}

/** Attaches to the router of these settings, starting it if need be. An idle one with other settings makes way. */
export async function linkToRouter(config: string | undefined): Promise<Attachment> {
  const settings = relaySettings(config);
  let report: LaunchReport = { stateDir: settings.stateDir };
  for (let tries = 0; tries < TRIES; tries++) {
    const attachment = report.stateDir === undefined ? undefined : await attachAt(report.stateDir, settings);
    if (attachment) return attachment;
    if (report.error) throw new Error(report.error);
    await sleep(tries * BETWEEN_TRIES_MS);
    report = await launch(settings);
  }
  throw errors.routerNotRunning(report.stateDir ?? 'its state folder');
}
