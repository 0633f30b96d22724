import { existsSync } from 'node:fs';
import { readStateDir } from '../config-schema/index.js';
import {
  configFileIn,
  configPathsIn,
  defaultStateDirs,
  isUserConfig,
  stateDirOverride,
  userConfigFolder,
} from '../config-schema/places.js';
import { hashOfFile } from '../config-schema/relay-settings.js';
import {
  assertNotPlanted,
  untrusted,
  writableFolderOfConfig,
  writableFolderOver,
} from '../config-schema/trust.js';
import { firstSet } from '../config-schema/variables.js';
import { ControlClient, noteFor, resolvePath, type RouterInfo } from '../core/index.js';
import { note } from './terminal.js';

export interface KnownRouter {
  client: ControlClient;
  /** Set if it runs. */
  info: RouterInfo | undefined;
}

async function routerOn(stateDir: string): Promise<KnownRouter> {
  const client = new ControlClient(stateDir);
  return { client, info: await client.info() };
}

async function routerOfNamed(file: string): Promise<KnownRouter> {
  const started = noteFor('configs', file);
  if (started && !(existsSync(file) && hashOfFile(file) === started.hash)) {
    // The config has been changed or removed, perhaps under its router.
    const router = await routerOn(started.stateDir);
    if (router.info) return router;
  }
  return routerOn(await readStateDir(file));
}

/** The router that `start` has noted for a config of this folder, if it runs. */
async function runningFrom(folder: string): Promise<KnownRouter | undefined> {
  for (const file of configPathsIn(folder)) {
    const stateDir = noteFor('configs', file)?.stateDir;
    const router =
      stateDir === undefined || writableFolderOver(stateDir) ? undefined : await routerOn(stateDir);
    if (router?.info) return router;
  }
  return undefined;
}

/** The working directory may be anyone's, so its config is not even read: only what `start` has noted counts. */
async function routerOfWorkingDirectory(): Promise<KnownRouter | undefined> {
  const running = await runningFrom(process.cwd());
  if (running) return running;
  for (const file of configPathsIn(process.cwd()).filter((path) => existsSync(path) && !isUserConfig(path))) {
    const stateDir = noteFor('configs', file)?.stateDir;
    const folder = stateDir === undefined ? writableFolderOfConfig(file) : writableFolderOver(stateDir);
    if (stateDir !== undefined && folder === undefined) return routerOn(stateDir);
    // The command may be meant for this config's router, so it must not go to another.
    if (stateDir !== undefined) throw untrusted(file, `an agent has been allowed to write ${folder}`);
    if (folder === undefined) throw untrusted(file, '`a2a-router start` has not been run on it');
    note(`Ignoring ${file}, since an agent has been allowed to write ${folder}.`);
  }
  return undefined;
}

async function routerOfUser(): Promise<KnownRouter | undefined> {
  const running = await runningFrom(userConfigFolder());
  if (running) return running;
  const file = configFileIn(userConfigFolder());
  if (file === undefined) return undefined;
  assertNotPlanted(file);
  return routerOn(await readStateDir(file));
}

/** The routers that a command covers: the config's, or with no config both default ones. */
export async function routersOf(given: string | undefined): Promise<KnownRouter[]> {
  const defaults = (): Promise<KnownRouter[]> => Promise.all(Object.values(defaultStateDirs()).map(routerOn));
  const override = stateDirOverride();
  if (given !== undefined)
    return [await (override ? routerOn(override) : routerOfNamed(resolvePath(process.cwd(), given)))];
  if (firstSet('CODEX_WORKSPACE_ROOT')) return defaults();
  if (override) {
    const hasConfig = [process.cwd(), userConfigFolder()].flatMap(configPathsIn).some(existsSync);
    return hasConfig ? [await routerOn(override)] : defaults();
  }
  const router = (await routerOfWorkingDirectory()) ?? (await routerOfUser());
  return router ? [router] : defaults();
}
