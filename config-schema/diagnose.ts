import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Backend } from '../core/api/backend.js';
import { defaultStorage } from '../core/control/default-storage.js';
import { checkStateFolder, elsewhereNoteIn } from '../core/control/state-folder.js';
import { readStoredTasks } from '../core/control/stored-tasks.js';
import {
  ConfigError,
  type ConfigSource,
  ControlClient,
  failedFinding,
  type Finding,
  type Plugin,
  type RouterConfig,
  suggest,
} from '../core/index.js';
import { Assembly } from '../core/members/assembly.js';
import { type Member, startError } from '../core/members/members.js';
import { planOf } from '../core/members/plan.js';
import { Scope } from '../core/members/scope.js';
import { routerIdIn } from '../core/store/records.js';
import { standardPlugins } from '../plugins/standard/index.js';
import { checkRunningRouter } from './running-router.js';

export interface Diagnosis extends Finding {
  /** The key path of the backend or plugin that it is about, or `stateDir`. */
  path: string;
}

async function checkState(stateDir: string): Promise<Finding> {
  const info = await new ControlClient(stateDir).info();
  checkStateFolder(stateDir);
  if (!existsSync(elsewhereNoteIn(stateDir)))
    await readStoredTasks(stateDir, (queries) => queries.listTasks({ pageSize: 1 }), { verify: true });
  const message = info
    ? `A router runs on ${stateDir} (process ${info.pid}).`
    : `No router runs on ${stateDir} now.`;
  return { id: 'state', ok: true, message, details: { running: info !== undefined } };
}

/** An entry that does not check its own list would start, and refuse each call. */
function checkExposed({ name, exposes = [] }: Plugin, agents: string[]): Finding[] {
  return exposes
    .filter((agent) => !agents.includes(agent))
    .map((agent) => ({
      id: 'exposes',
      ok: false,
      code: 'INVALID_CONFIG',
      message: `"${name}" exposes "${agent}", which is not an agent. ${suggest(agent, agents)}`,
    }));
}

/**
 * Runs the read-only checks of a config's backends and plugins. None is started, and the state folder is only read.
 * With the `hash` of the settings, it also checks that a running router has them.
 */
export async function diagnose(
  config: RouterConfig,
  source: ConfigSource = {},
  hash?: string,
): Promise<Diagnosis[]> {
  const plan = planOf({ ...config, logLevel: 'silent' }, source, standardPlugins);
  const state = await checkState(plan.stateDir).catch((error: unknown) => failedFinding('state', error));
  const ofRouter = hash === undefined ? [] : await checkRunningRouter(plan.stateDir, hash, source.file);
  const found: Diagnosis[] = [state, ...ofRouter].map((finding) => ({ path: 'stateDir', ...finding }));

  const scratch = await mkdtemp(join(tmpdir(), 'a2a-doctor-'));
  const storage = defaultStorage(scratch);
  try {
    const assembly = new Assembly(plan, storage, await routerIdIn(storage.store), scratch);
    const { router, host } = new Scope(assembly, assembly.current);
    const broken = new Set<unknown>();
    const attempt = async (use: Member<Backend | Plugin>, step: () => unknown): Promise<void> => {
      try {
        const findings = broken.has(use.member) ? undefined : await step();
        if (Array.isArray(findings))
          found.push(...(findings as Finding[]).map((one) => ({ path: use.path, ...one })));
      } catch (error) {
        broken.add(use.member);
        const told = startError(error, use, source.file);
        found.push({
          path: use.path,
          ...failedFinding(told instanceof ConfigError ? 'config' : 'check', told),
        });
      }
    };
    for (const use of plan.plugins) await attempt(use, () => use.member.setup?.(router, host));
    for (const use of plan.plugins) await attempt(use, () => checkExposed(use.member, router.agents));
    for (const use of plan.backends) await attempt(use, () => use.member.check?.(host));
    const running = state.details?.running === true;
    for (const use of plan.plugins) await attempt(use, () => use.member.check?.(router, host, { running }));
    return found;
  } finally {
    await storage.store.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
