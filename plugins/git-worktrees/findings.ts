import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diffs, isInside } from '../../adapters/kits/agent/index.js';
import { ConfigError, type Finding, hasCode, type Host, messageOf, type Router } from '../../core/index.js';
import type { Contexts } from './contexts.js';
import { type Options, type RepositorySettings, settingsOf } from './options.js';
import { runCommand } from './run-command.js';

interface Setting {
  router: Router;
  host: Host;
  options: Options;
  contexts: Contexts;
}

/** A repository of the config: what messages call it, and the key path of its options. */
interface Subject {
  what: string;
  path: string;
  settings: RepositorySettings;
}

function subjectsOf({ router, host, options }: Setting, agents: string[]): Subject[] {
  const own = agents.flatMap((agent) => {
    const { workspace } = router.describe(agent);
    const settings = workspace === undefined ? undefined : settingsOf(options, host, undefined, workspace);
    return settings ? { what: `the workspace of "${agent}"`, path: '', settings } : [];
  });
  const named = Object.keys(options.repositories ?? {}).flatMap((name) => {
    const settings = settingsOf(options, host, name, '');
    return settings ? { what: `the repository "${name}"`, path: `repositories.${name}`, settings } : [];
  });
  return [...own, ...named];
}

async function repositoryFinding({ contexts }: Setting, { what, path, settings }: Subject): Promise<Finding> {
  const refuse = (problem: string): never => {
    throw new ConfigError([{ path, message: `Worktrees cannot be made: ${problem}.` }]);
  };
  const { base, check } = settings;
  await contexts
    .commitOf(settings.path)
    .catch((error: unknown) =>
      refuse(
        hasCode(error, 'ENOENT') && existsSync(settings.path)
          ? 'git is not installed'
          : `${what} (${settings.path}) is not a git repository with a commit`,
      ),
    );
  await contexts
    .commitOf(settings.path, base)
    .catch(() => refuse(`${what} has no \`base\` ${JSON.stringify(base)}`));
  const checked = check ? ` Its check is \`${check}\`.` : '';
  return { id: 'git_repository', ok: true, message: `${settings.path} is in a git repository.${checked}` };
}

/** What is copied from such a repository could be other callers' work, and a patch that is applied could rewrite the state. */
async function assertApartFromState({ router, host }: Setting, { path, settings }: Subject): Promise<void> {
  const { stateDir } = host.config;
  const { top, commonDir } = await new diffs.Repositories(router, host, []).find(settings.path);
  const shared = [top, commonDir].find((folder) => isInside(stateDir, folder) || isInside(folder, stateDir));
  if (shared === undefined) return;
  const message = `${shared} and the router's state (${stateDir}) overlap, which puts that within an agent's reach. Set stateDir to a folder elsewhere.`;
  throw new ConfigError([{ path, message }]);
}

/** Runs a command that does nothing, so that no task finds out that there is no sandbox once its work is done. */
async function sandboxFinding({ host }: Setting, { settings }: Subject): Promise<Finding> {
  const top = await mkdtemp(join(tmpdir(), 'a2a-router-'));
  try {
    await runCommand(host, { step: 'check', settings: { ...settings, check: ':' }, top, cwd: top });
  } catch (error) {
    const said = error instanceof Error && error.cause !== undefined ? `\n${messageOf(error.cause)}` : '';
    throw new ConfigError([
      { path: '', message: `\`setup\` and \`check\` cannot be run. ${messageOf(error)}${said}` },
    ]);
  } finally {
    await rm(top, { recursive: true, force: true });
  }
  return { id: 'sandbox', ok: true, message: '`setup` and `check` can be run in a sandbox.' };
}

/** For the start and for `doctor`. Throws a `ConfigError` for what would fail every task. */
export async function findingsOf(setting: Setting, agents: string[]): Promise<Finding[]> {
  const subjects = subjectsOf(setting, agents);
  const findings: Finding[] = [];
  for (const subject of subjects) {
    const finding = await repositoryFinding(setting, subject);
    // Agents may share a workspace.
    if (!findings.some(({ message }) => message === finding.message)) findings.push(finding);
  }
  for (const subject of subjects) if (subject.path) await assertApartFromState(setting, subject);
  const confined = subjects.find(({ settings: { setup, check, sandbox } }) =>
    Boolean(setup) || Boolean(check) ? sandbox !== 'danger-full-access' : false,
  );
  return confined ? [...findings, await sandboxFinding(setting, confined)] : findings;
}
