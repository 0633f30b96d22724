import { setTimeout as sleep } from 'node:timers/promises';
import { fingerprintOf, type RelaySettings } from '../../../config-schema/relay-settings.js';
import {
  type Attachment,
  ControlClient,
  errors,
  hasCode,
  messageOf,
  RouterError,
} from '../../../core/control/index.js';

const TRIES = 8;
const BETWEEN_TRIES_MS = 100;

/** What a relay attaches to. */
export interface Service {
  name: string;
  /** The fix for a router that does not serve it. */
  ifMissing: string;
  /** A router with other settings will do, if it does not make way. */
  takesOtherSettings?: boolean;
}

export interface Link extends Attachment {
  client: ControlClient;
}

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
  // This file is bundled into each command's folder, which lies beside its own.
  const program = new URL('../relay/background-router.js', import.meta.url);
  const child = fork(program, file ? [file] : [], options);
  return new Promise<LaunchReport>((resolve, reject) => {
    child.once('message', resolve).once('error', reject);
    child.once('disconnect', () => resolve({ error: 'The router ended as it started.' }));
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}

async function attachTo(
  client: ControlClient,
  service: Service,
  hash: string,
): Promise<Attachment | undefined> {
  try {
    return await client.attach(service.name, fingerprintOf(hash));
  } catch (error) {
    if (!hasCode(error, 'SETTINGS_DIFFER')) throw error;
    if (await client.makeWay()) return undefined;
    const settings = service.takesOtherSettings ? undefined : { ...fingerprintOf(hash), settles: true };
    return client.attach(service.name, settings);
  }
}

/** `undefined` means that no router runs there now. */
async function linkAt(stateDir: string, service: Service, hash: string): Promise<Link | undefined> {
  const client = new ControlClient(stateDir);
  try {
    const attachment = await attachTo(client, service, hash);
    return attachment && { ...attachment, client };
  } catch (error) {
    if (['ROUTER_NOT_RUNNING', 'ROUTER_STOPPING', 'ROUTER_GONE'].some((code) => hasCode(error, code)))
      return undefined;
    if (!hasCode(error, 'SERVICE_NOT_FOUND')) throw error;
    throw new RouterError('SERVICE_NOT_FOUND', `${messageOf(error)} ${service.ifMissing}`);
  }
}

/** Attaches to the router of these settings, starting it if need be. An idle one with other settings makes way. */
export async function linkToRouter(service: Service, settings: RelaySettings): Promise<Link> {
  let report: LaunchReport = { stateDir: settings.stateDir };
  for (let tries = 0; tries < TRIES; tries++) {
    const link =
      report.stateDir === undefined ? undefined : await linkAt(report.stateDir, service, settings.hash);
    if (link) return link;
    if (report.error) throw new Error(report.error);
    await sleep(tries * BETWEEN_TRIES_MS);
    report = await launch(settings);
  }
  throw errors.routerNotRunning(report.stateDir ?? 'its state folder');
}
