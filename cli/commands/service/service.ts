import { setTimeout as sleep } from 'node:timers/promises';
import { noteFor } from '../../../adapters/kits/agent/registry.js';
import { findConfigFile, stateDirOverride } from '../../../config-schema/places.js';
import { assertNotPlanted } from '../../../config-schema/trust.js';
import { ControlClient, RouterError } from '../../../core/control/index.js';
import { chosenConfig } from '../../lookup/chosen-config.js';
import { EXIT } from '../../output/exit-status.js';
import { print, printJson } from '../../output/terminal.js';
import { type Service, serviceOf } from './chosen-service.js';
import { call, type CommandLine, type ServiceState, typed } from './service-manager.js';

interface Options {
  config?: string;
  json?: boolean;
  force?: boolean;
}

const START_MS = 60_000;
const POLL_MS = 200;
/** A router that is starting answers once it has. */
const ANSWER_MS = 5000;

/** What the manager and the router have said just now. */
interface Seen {
  state: ServiceState | undefined;
  routerPid: number | undefined;
}

interface Report {
  done?: string[];
  notes?: string[];
  /** What is left for the user to run. */
  next?: CommandLine[];
  kept?: string;
}

const runs = ({ state, routerPid }: Seen): boolean => routerPid !== undefined && state?.pid === routerPid;

async function look({ manager, config }: Service, known?: string): Promise<Seen> {
  const stateDir = known ?? stateDirOverride() ?? noteFor('configs', config)?.stateDir;
  const info = stateDir === undefined ? undefined : new ControlClient(stateDir).info().catch(() => undefined);
  const routerPid = (await Promise.race([info, sleep(ANSWER_MS, null, { ref: false })]))?.pid;
  return { state: await manager.state(), routerPid };
}

async function lookUntilStarted(service: Service, stateDir: string): Promise<Seen> {
  const until = Date.now() + START_MS;
  for (;;) {
    const seen = await look(service, stateDir);
    if (runs(seen) || !seen.state?.isActive || seen.state.hasFailed || Date.now() > until) return seen;
    await sleep(POLL_MS);
  }
}

async function runAll(commands: CommandLine[], consequence: string, timeout?: number): Promise<void> {
  for (const command of commands) {
    const { ok, problem } = await call(command, timeout);
    if (!ok)
      throw new RouterError('SERVICE_FAILED', `${consequence}: \`${typed(command)}\` failed. ${problem}`);
  }
}

function wordsFor({ name, manager }: Service, seen: Seen): string[] {
  const { state, routerPid } = seen;
  const enabled = state?.isEnabled === undefined ? '' : `, ${state.isEnabled ? 'enabled' : 'not enabled'}`;
  const outside = state && !runs(seen) ? ", which is not the service's process" : '';
  return [
    state
      ? `${manager.title} says that ${name} is ${state.words}${enabled}.`
      : `${manager.title} does not answer here, so the state of ${name} is not known.`,
    routerPid === undefined ? 'No router answers.' : `A router answers (process ${routerPid})${outside}.`,
  ];
}

function tell(service: Service, seen: Seen, { json }: Options, report: Report): void {
  const { name, config, manager, file } = service;
  const { done = [], notes = [], kept } = report;
  const next = (report.next ?? []).map(typed);
  if (json) {
    const { state, routerPid = null } = seen;
    printJson({
      name,
      config,
      manager: manager.title,
      file: manager.file,
      fileState: file.state,
      state: state?.words ?? null,
      enabled: state?.isEnabled ?? null,
      running: state ? runs(seen) : null,
      routerPid,
      kept,
      notes,
      next,
    });
    return;
  }
  const lines = [
    ...done,
    ...(kept === undefined ? [] : [`What was there is in ${kept}.`]),
    ...wordsFor(service, seen),
    ...notes,
    ...(next.length > 0 ? ['Run:', ...next.map((command) => `  ${command}`)] : []),
  ];
  print(lines.join('\n'));
}

/** Brings up a service whose file has been written, as far as that interrupts no turn. */
async function bringUp(service: Service, stateDir: string, isChanged: boolean): Promise<[Seen, Report]> {
  const { enable, start, restart } = service.manager.commands;
  const before = await look(service, stateDir);
  const drain: CommandLine[] =
    before.routerPid === undefined ? [] : [['a2a-router', 'stop', '--drain', '--config', service.config]];
  if (!before.state) return [before, { next: [...drain, ...enable, ...start] }];

  const failed = `${service.manager.file} is written, but the service was not started`;
  await runAll(enable, failed);
  const begin = before.state.isActive ? restart : start;
  if (before.routerPid === undefined && before.state.pid === undefined) {
    await runAll(begin, failed);
  } else if (isChanged || (drain.length > 0 && !runs(before))) {
    const notes = ['It was left running, since a restart interrupts its turns.'];
    return [await look(service, stateDir), { notes, next: [...drain, ...begin] }];
  }
  return [await lookUntilStarted(service, stateDir), {}];
}

export async function install(options: Options): Promise<number> {
  const service = serviceOf(await chosenConfig(options.config));
  const { config, manager, file } = service;
  // Nobody looks at the config before a service runs it, so --config does not lift this.
  assertNotPlanted(config, 'A service would run whatever is put there, so move it elsewhere.');
  file.assertMayChange(options.force ?? false);
  const [{ loadFile }, { definitionOf }, { tryOut }] = await Promise.all([
    import('../../../config-schema/index.js'),
    import('./definition.js'),
    import('./trial.js'),
  ]);
  const loaded = await loadFile(config);
  const definition = definitionOf(config, loaded, manager.file);
  const found = await tryOut(definition, loaded);

  const text = manager.render(definition);
  const isChanged = !file.holds(text);
  manager.prepare?.(definition);
  const kept = isChanged ? file.write(text) : undefined;
  const [seen, { notes = [], next = [] }] = await bringUp(service, loaded.stateDir, isChanged);
  const linger = await manager.toOutlastLogin?.();
  tell(service, seen, options, {
    done: [isChanged ? `Wrote ${manager.file}.` : `${manager.file} is up to date.`],
    kept,
    notes: [
      ...notes,
      `The service's log is in ${manager.log}.`,
      ...found,
      ...(linger ? ['Unless your user lingers, the service stops when you log out.'] : []),
    ],
    next: linger ? [...next, linger] : next,
  });
  return runs(seen) && next.length === 0 ? EXIT.ok : EXIT.failed;
}

export async function status(options: Options): Promise<number> {
  const service = serviceOf(findConfigFile(options.config));
  const { manager, file } = service;
  const words = {
    missing: 'does not exist. `a2a-router service install` writes it',
    written: 'is installed',
    edited: 'is installed, and has been edited',
    foreign: 'is a link, or was not written by a2a-router',
  }[file.state];
  const seen = await look(service);
  const notes = file.state === 'missing' ? [] : [`The service's log is in ${manager.log}.`];
  tell(service, seen, options, { done: [`${manager.file} ${words}.`], notes });
  return runs(seen) ? EXIT.ok : EXIT.failed;
}

export async function uninstall(options: Options): Promise<number> {
  const service = serviceOf(findConfigFile(options.config));
  const { manager, file, config } = service;
  const { stop, forget } = manager.commands;
  file.assertMayChange(options.force ?? false);
  const isThere = file.state !== 'missing';
  const state = await manager.state();
  // The manager ends a router that takes too long to stop.
  if (isThere && (state?.isActive || state?.isEnabled)) await runAll(stop, 'Nothing was removed', 0);
  const kept = file.remove();
  if (isThere && state) await runAll(forget, `${manager.file} is removed`);

  const seen = await look(service);
  const stopRouter: CommandLine = ['a2a-router', 'stop', '--config', config];
  const next = isThere ? [...(seen.routerPid ? [stopRouter] : []), ...(state ? [] : forget)] : [];
  const done = isThere
    ? `Removed ${manager.file}. The config and its tasks are kept.`
    : `${manager.file} does not exist.`;
  tell(service, seen, options, { done: [done], kept, next });
  return EXIT.ok;
}
