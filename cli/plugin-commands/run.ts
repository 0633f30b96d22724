import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { userStateFolder } from '../../adapters/kits/agent/registry.js';
import { type Step, STEPS } from '../../config-schema/built-ins.js';
import type { LoadedConfig } from '../../config-schema/index.js';
import { configPathsIn, stateDirOverride, userConfigFolder } from '../../config-schema/places.js';
import { ControlClient, errors, RouterError } from '../../core/control/index.js';
import type { Command, CommandCall, CommandConfig, CommandResult } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { routersOf } from '../lookup/routers.js';
import { EXIT } from '../output/exit-status.js';
import { confirm, note, print, printJson } from '../output/terminal.js';

const MAIN = fileURLToPath(new URL('../main.js', import.meta.url));

export type Flags = CommandCall['options'] & { config?: string; json?: boolean };

/** The config and the routers that a command is about. */
export type Subject = Pick<CommandCall, 'config' | 'clients'>;

function commandConfigOf({ file, stateDir, config }: LoadedConfig): CommandConfig | undefined {
  if (file === undefined) return undefined;
  const backends = Object.values(config.agents).flatMap(({ backend, fallback }) =>
    [backend, fallback ?? []].flat(),
  );
  return { file, stateDir, plugins: config.plugins ?? [], backends };
}

/** For a config that has been run already. */
export function loadedSubject(loaded: LoadedConfig): Subject {
  return {
    config: () => Promise.resolve(commandConfigOf(loaded)),
    clients: () => Promise.resolve([new ControlClient(loaded.stateDir)]),
  };
}

/** For a built-in command, which runs no config unless it asks for one. */
export function foundSubject(given: string | undefined): Subject {
  let clients: Promise<ControlClient[]> | undefined;
  return {
    async config() {
      const file = await chosenConfig(given);
      if (file === undefined) return undefined;
      const { loadFile } = await import('../../config-schema/index.js');
      return commandConfigOf(await loadFile(file));
    },
    clients: () => (clients ??= routersOf(given).then((routers) => routers.map(({ client }) => client))),
  };
}

export function callOf(args: string[], options: Flags, subject: Subject): CommandCall {
  const json = options.json === true;
  return {
    ...subject,
    args,
    options,
    json,
    print: json ? () => undefined : print,
    note,
    confirm,
    async client() {
      const clients = await subject.clients();
      for (const client of clients) if (await client.info()) return client;
      throw errors.routerNotRunning(clients.map(({ stateDir }) => stateDir).join(' or '));
    },
    launch: {
      command: [process.execPath, MAIN],
      env: {
        XDG_CONFIG_HOME: dirname(userConfigFolder()),
        XDG_STATE_HOME: dirname(userStateFolder()),
        A2A_ROUTER_STATE_DIR: stateDirOverride(),
      },
      userConfig: configPathsIn(userConfigFolder()).find(existsSync),
    },
  };
}

/** Resolves with the exit status. */
export async function runCommand(
  command: Command,
  args: string[],
  flags: Flags,
  subject: Subject,
): Promise<number> {
  const result: CommandResult = (await command.run(callOf(args, flags, subject))) ?? {};
  // A failure that was returned as a bare number would pass for a success.
  if (typeof result !== 'object')
    throw new RouterError(
      'BAD_COMMAND',
      `The command ${command.name} must return { exitStatus, json }, or nothing.`,
    );
  const { json = {}, exitStatus = EXIT.ok } = result;
  if (flags.json) printJson(json);
  return exitStatus;
}

/** Runs the adapters' share of one of the CLI's own commands. Resolves with what they add to its JSON, and the worst status. */
export async function runSteps(step: Step, flags: Flags, subject: Subject): Promise<Required<CommandResult>> {
  const json = {};
  let exitStatus = EXIT.ok;
  for (const load of STEPS[step]) {
    const result = await (await load()).run(callOf([], flags, subject));
    Object.assign(json, result?.json);
    exitStatus = Math.max(exitStatus, result?.exitStatus ?? EXIT.ok);
  }
  return { json, exitStatus };
}

/** Ends what backends have left running for a router that has stopped. */
export async function runStopSteps(client: ControlClient): Promise<void> {
  await runSteps(
    'stop',
    {},
    { config: () => Promise.resolve(undefined), clients: () => Promise.resolve([client]) },
  );
}
