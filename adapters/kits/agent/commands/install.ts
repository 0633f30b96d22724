import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { type Command, type CommandCall, messageOf, RouterError } from '../../../../core/index.js';
import { Installation, type InstallState } from './installation.js';

/** One folder that an installer fills. Both paths are absolute. */
export interface InstallTarget {
  folder: string;
  /** The folder whose files are copied. */
  source: string;
  /** The text of further files, by their paths within the folder. */
  extraFiles?: Record<string, string>;
  /** Whether `--replace` may take a folder that no installer has written. A copy of it is kept. */
  isEarlierVersion?(folder: string): boolean;
}

export interface Installer extends Pick<Command, 'name' | 'description' | 'options'> {
  targets(call: CommandCall): InstallTarget[];
  /** Printed once the files are there. */
  nextSteps?: string;
}

const OPTIONS = {
  '--check': 'only say whether it is up to date',
  '--dry-run': 'only say what would be done',
  '--replace': 'replace another version, or an edited copy, which is kept',
};

const FOUND: Record<InstallState, string> = {
  missing: 'is not installed',
  current: 'is up to date',
  outdated: 'holds another version. Add --replace',
  edited: 'has been edited. Add --replace, which keeps a copy',
  foreign: 'is a link, or was not written by a2a-router. Move it away first',
};

function filesOf({ source, extraFiles = {} }: InstallTarget): Map<string, Buffer> {
  const copied = readdirSync(source, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.parentPath.includes('__pycache__'))
    .map((entry) => join(entry.parentPath, entry.name));
  return new Map([
    ...copied.sort().map((path) => [relative(source, path), readFileSync(path)] as const),
    ...Object.entries(extraFiles).map(([name, text]) => [name, Buffer.from(text)] as const),
  ]);
}

function inspect(target: InstallTarget): { installation: Installation; found: InstallState } {
  const installation = new Installation(target.folder, filesOf(target));
  const { folder, state } = installation;
  const isEarlier =
    state === 'foreign' && lstatSync(folder).isDirectory() && target.isEarlierVersion?.(folder);
  return { installation, found: isEarlier ? 'outdated' : state };
}

function write(installation: Installation): string | undefined {
  try {
    return installation.write();
  } catch (error) {
    throw new RouterError('NOT_WRITTEN', `${installation.folder} was left as it is: ${messageOf(error)}`);
  }
}

/**
 * Makes a command that copies files into an agent's home, such as its skills, with `--check`, `--dry-run` and
 * `--replace`. It never loses a user's edit. If it may not fill one target it fills none, and its exit status is 2.
 */
export function installCommand(installer: Installer): Command {
  const { name, description, options, nextSteps } = installer;
  return {
    name,
    description,
    options: { ...OPTIONS, ...options },
    run(call) {
      const { check, dryRun, replace } = call.options;
      if (check && dryRun) throw new RouterError('USAGE', 'Give either --check or --dry-run.');
      const allowed: InstallState[] = check
        ? ['current']
        : ['missing', 'current', ...(replace ? (['outdated', 'edited'] as const) : [])];
      const targets = installer.targets(call).map(inspect);
      const ok = targets.every(({ found }) => allowed.includes(found));
      const results = targets.map(({ installation, found }) => {
        const { folder } = installation;
        const isDue = ok && found !== 'current';
        const written = isDue && !dryRun;
        const kept = written ? write(installation) : undefined;
        const words = written ? 'is installed' : isDue ? 'would be installed' : FOUND[found];
        const say = ok || call.json ? call.print : call.note;
        say(`${folder} ${words}.${kept ? ` What was there is in ${kept}.` : ''}`);
        return { folder, found, written, kept };
      });
      if (ok && nextSteps && !check && !dryRun) call.print(nextSteps);
      return { json: { ok, results }, exitStatus: ok ? 0 : 2 };
    },
  };
}
