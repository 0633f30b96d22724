import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { firstSet } from '../config-schema/variables.js';
import { messageOf, resolvePath, RouterError } from '../core/control/index.js';
import { EXIT } from './output/exit-status.js';
import { Installation, type Standing } from './installation.js';
import { LAUNCH, packageFiles } from './package-files.js';
import { note, print, printJson } from './output/terminal.js';

const SKILLS = ['codex-a2a-setup', 'codex-a2a'];
/** The folder of codex-a2a-gateway's plugin, so that Hermes' settings for it carry over. */
const HERMES_PLUGIN = 'codex-a2a-gateway';

interface Flags {
  dest?: string;
  check?: boolean;
  dryRun?: boolean;
  replace?: boolean;
  json?: boolean;
}

const FOUND: Record<Standing, string> = {
  missing: 'is not installed',
  current: 'is up to date',
  outdated: 'holds another version. Add --replace',
  edited: 'has been edited. Add --replace, which keeps a copy',
  foreign: 'is a link, or was not written by a2a-router. Move it away first',
};

function folderFrom(variable: string, below: string, fallback: string): string {
  const given = firstSet(variable)?.value;
  return join(given ? resolvePath(process.cwd(), given) : join(homedir(), fallback), below);
}

function write(installation: Installation): string | undefined {
  try {
    return installation.write();
  } catch (error) {
    throw new RouterError('NOT_WRITTEN', `${installation.folder} was left as it is: ${messageOf(error)}`);
  }
}

/** Installs all of them, or none. */
function install(
  installations: Installation[],
  flags: Flags,
  standingOf = ({ standing }: Installation) => standing,
): number {
  const allowed: Standing[] = flags.check
    ? ['current']
    : ['missing', 'current', ...(flags.replace ? (['outdated', 'edited'] as const) : [])];
  const ok = installations.every((one) => allowed.includes(standingOf(one)));
  const results = installations.map((one) => {
    const writes = ok && one.standing !== 'current';
    const kept = writes && !flags.dryRun ? write(one) : undefined;
    const words = writes ? (flags.dryRun ? 'would be installed' : 'is installed') : FOUND[standingOf(one)];
    if (!flags.json)
      (ok ? print : note)(`${one.folder} ${words}.${kept ? ` What was there is in ${kept}.` : ''}`);
    return { folder: one.folder, found: standingOf(one), written: writes && !flags.dryRun, kept };
  });
  if (flags.json) printJson({ ok, results });
  return ok ? EXIT.ok : EXIT.noResult;
}

export function installSkills(flags: Flags): number {
  const dest =
    flags.dest === undefined
      ? folderFrom('CODEX_HOME', 'skills', '.agents')
      : resolvePath(process.cwd(), flags.dest);
  const runtime = Buffer.from(`${JSON.stringify({ command: LAUNCH }, null, 2)}\n`);
  const filesOf = (skill: string) =>
    packageFiles(`cli/skills/${skill}`).set(join('references', 'runtime.json'), runtime);
  return install(
    SKILLS.map((skill) => new Installation(join(dest, skill), filesOf(skill))),
    flags,
  );
}

function isGatewayPlugin({ folder, standing }: Installation): boolean {
  const manifest = join(folder, 'plugin.yaml');
  if (standing !== 'foreign' || !lstatSync(folder).isDirectory() || !existsSync(manifest)) return false;
  return new RegExp(`^name: *["']?${HERMES_PLUGIN}\\b`, 'm').test(readFileSync(manifest, 'utf8'));
}

export function installHermesPlugin(flags: Flags): number {
  const folder = join(folderFrom('HERMES_HOME', 'plugins', '.hermes'), HERMES_PLUGIN);
  const plugin = new Installation(folder, packageFiles('adapters/hermes-plugin/plugin'));
  const status = install([plugin], flags, (one) => (isGatewayPlugin(one) ? 'outdated' : one.standing));
  if (status === EXIT.ok && !flags.json && !flags.check && !flags.dryRun)
    print(
      `Turn it on with:\n  hermes plugins enable ${HERMES_PLUGIN}\n  hermes tools enable codex_a2a --platform cli`,
    );
  return status;
}
