import { existsSync } from 'node:fs';
import { isInside, resolvePath } from '../../../../core/model/paths.js';
import { quoted } from '../shell-word.js';
import type { Config } from './git.js';

/** A filter of the repository's config: how to have git run it, or why it must not run. */
export type Filter = { config: Config } | { refusal: string };

/** Where the owner's filters run. */
export interface FilterSetting {
  /** The owner's checkout and its git folder. */
  top: string;
  gitDir: string;
  /** The folders that agents write. */
  writable: string[];
  environment: NodeJS.ProcessEnv;
}

/** Options, pieces of a pattern and the words of the usual filters, which a file may be called by chance. */
const NO_PATH = /^([-%].*|[./]+|git(-\w+)?|lfs|clean|smudge|filter-process)$/;

/** Whether a command, run in `top`, names something in `folder`, or builds a path that only the shell can tell. */
function mayUse(folder: string, command: string, top: string): boolean {
  if (command.includes(`${folder}/`)) return true;
  if (/`|\$[\w({]/.test(command) && (isInside(top, folder) || isInside(folder, top))) return true;
  const paths = (command.match(/[^\s"'=;&|<>()\\]+/g) ?? [])
    .filter((word) => !NO_PATH.test(word))
    .map((word) => resolvePath(top, word));
  return paths.some((path) => existsSync(path) && isInside(path, folder));
}

/**
 * A filter finds its keys and its storage through the owner's git folder. One that needs no file of the owner's checkout
 * runs in an empty folder, where it can find none that an agent wrote, and none that only shares the name of its input.
 */
function preambleOf({ top, gitDir, environment }: FilterSetting, inCheckout: boolean): string {
  const restored = ['GIT_CONFIG_GLOBAL', 'GIT_CONFIG_NOSYSTEM'].map((name) => {
    const value = environment[name];
    return value === undefined ? `unset ${name}` : `export ${name}=${quoted(value)}`;
  });
  return [
    `cd ${inCheckout ? quoted(top) : '"$GIT_DIR/empty"'} || exit`,
    `export GIT_DIR=${quoted(gitDir)} GIT_WORK_TREE="$PWD"`,
    'unset GIT_OBJECT_DIRECTORY GIT_INDEX_FILE GIT_LITERAL_PATHSPECS',
    ...restored,
    '',
  ].join('; ');
}

/** `keys` are those of the filter's section in the owner's config. */
export function filterOf(name: string, keys: Config, setting: FilterSetting): Filter {
  const { top, writable } = setting;
  const { clean, smudge, process, required = 'false' } = keys;
  const commands = [clean, smudge, process].join(' ');
  const inCheckout = mayUse(top, commands, top);
  // A script can load any file of the checkout that it runs in.
  const isExposed = (folder: string): boolean =>
    mayUse(folder, commands, top) || (inCheckout && isInside(folder, top));
  if (writable.some(isExposed))
    return {
      refusal: 'Its command may use a file that an agent can change. Install it outside of the repository.',
    };

  const preamble = preambleOf(setting, inCheckout);
  // Git expands % in these two commands.
  const escaped = preamble.replaceAll('%', '%%');
  const isOptional = /^(false|no|off|0|)$/i.test(required);
  // Without `required`, git stores the plain text of a file whose filter fails.
  const config: Config = { [`filter.${name}.required`]: 'true' };
  if (process) config[`filter.${name}.process`] = preamble + process;
  if (clean || isOptional) config[`filter.${name}.clean`] = clean ? escaped + clean : 'cat';
  config[`filter.${name}.smudge`] = smudge ? escaped + smudge : 'cat';
  return { config };
}
