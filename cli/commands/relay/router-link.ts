import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { fingerprintOf, type RelaySettings } from '../../../config-schema/relay-settings.js';
import {
  type Attachment,
  ControlClient,
  errors,
  hasCode,
  isRecord,
  linesOf,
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

function reportIn(line: string): LaunchReport {
  const report: unknown = JSON.parse(line);
  const textAt = (key: keyof LaunchReport): string | undefined =>
    isRecord(report) && typeof report[key] === 'string' ? report[key] : undefined;
  return { stateDir: textAt('stateDir'), error: textAt('error') };
}

async function launch({ file }: RelaySettings): Promise<LaunchReport> {
  const { spawn } = await import('node:child_process');
  // This file is bundled into each command's folder, which lies beside its own.
  const program = fileURLToPath(new URL('../relay/detach.js', import.meta.url));
  const child = spawn(process.execPath, [...process.execArgv, program, ...(file ? [file] : [])], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
  await once(child, 'spawn');
  const reports = child.stdio[3];
  if (reports instanceof Readable) for await (const line of linesOf(reports)) return reportIn(line);
  return { error: 'The router ended as it started.' };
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
