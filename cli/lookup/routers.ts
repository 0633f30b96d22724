import { existsSync } from 'node:fs';
import { extname } from 'node:path';
import {
  CODE_EXTENSIONS,
  configFileIn,
  configPathsIn,
  defaultStateDirs,
  isUserConfig,
  stateDirOverride,
  userConfigFolder,
} from '../../config-schema/places.js';
import { hashOfFile } from '../../config-schema/relay-settings.js';
import { assertNotPlanted, untrusted } from '../../config-schema/trust.js';
import { firstSet } from '../../config-schema/variables.js';
import { ControlClient, resolvePath } from '../../core/control/index.js';
import { noteFor } from '../../adapters/kits/agent/registry.js';
import { writableFolderOfCode, writableFolderOver } from '../../adapters/kits/agent/writable-folders.js';
import type { RouterInfo } from '../../core/index.js';
import { note } from '../output/terminal.js';

export interface KnownRouter {
  client: ControlClient;
  /** Set if it runs. */
  info: RouterInfo | undefined;
}

async function routerOn(stateDir: string): Promise<KnownRouter> {
  const client = new ControlClient(stateDir);
  return { client, info: await client.info() };
}

/** This runs the config, and loads the whole core for that. */
async function routerOfConfig(file: string): Promise<KnownRouter> {
  const { readStateDir } = await import('../../config-schema/index.js');
  return routerOn(await readStateDir(file));
}

async function routerOfNamed(file: string): Promise<KnownRouter> {
  const started = noteFor('configs', file);
  // The note is all there is of a config that has changed under its router. Code that has not may yet name another folder.
  const mayDiffer =
    CODE_EXTENSIONS.includes(extname(file)) && existsSync(file) && hashOfFile(file) === started?.hash;
  if (started && !mayDiffer) {
    const router = await routerOn(started.stateDir);
    if (router.info) return router;
  }
  return routerOfConfig(file);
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
    const folder = stateDir === undefined ? writableFolderOfCode(file) : writableFolderOver(stateDir);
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
  return routerOfConfig(file);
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

/** What a command reads tasks from. */
export type TaskSource = Pick<
  ControlClient,
  'getTask' | 'listTasks' | 'titleOf' | 'taskIds' | 'activities' | 'logOf'
>;

/** Reads from the router if it runs, and else from its store. `undefined` if it has none. */
export async function readFrom<T>(
  { client, info }: KnownRouter,
  read: (source: TaskSource) => Promise<T>,
): Promise<T | undefined> {
  if (info) return read(client);
  const [core, { readStoredTasks }, { addGatewayKeys }] = await Promise.all([
    import('../../core/index.js'),
    import('../../core/control/stored-tasks.js'),
    import('../../plugins/standard/index.js'),
  ]);
  const everyone = { caller: core.OPERATOR } as const;
  return readStoredTasks(
    client.stateDir,
    (queries) =>
      read({
        getTask: (params) => queries.getTask(params, everyone),
        listTasks: (params, agent) => queries.listTasks(params, { ...everyone, agent }),
        activities: (params) => queries.activities(params, everyone),
        logOf: (params) => queries.logOf(params, everyone),
        taskIds: (prefix) => queries.taskIds(prefix),
        titleOf: (params) => queries.titleOf(params, everyone),
      }),
    { show: addGatewayKeys },
  );
}
