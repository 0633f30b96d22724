import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { type LoadedConfig, loadFile } from '../../../config-schema/index.js';
import { configFileIn, EXTENSIONS, userConfigFolder } from '../../../config-schema/places.js';
import { assertNotPlanted } from '../../../config-schema/trust.js';
import { blame, firstSet, type Variables } from '../../../config-schema/variables.js';
import { resolvePath } from '../../../core/control/index.js';
import { messageOf, RouterError } from '../../../core/index.js';
import { choicesOf, type ConfigFlags } from './choices.js';
import { assertNoTaskIsDropped } from './used-state.js';
import { configFor, configText } from './init-config.js';
import { usage } from './questions.js';
import { summaryOf, type Worktrees } from './worktrees.js';
import { loadedSubject, runSteps } from '../../plugin-commands/run.js';
import { note, print, printJson } from '../../output/terminal.js';

interface Flags extends ConfigFlags {
  config?: string;
  force?: boolean;
  register?: boolean;
  client?: string[];
  json?: boolean;
}

/** If the file is new, returns the variables that were read for it, and its worktrees. */
async function writeConfig(
  file: string,
  flags: Flags,
): Promise<{ variables: Variables; worktrees?: Worktrees } | undefined> {
  const wantsSomething = [
    flags.direction,
    flags.agent,
    flags.workspace,
    flags.sandbox,
    flags.port,
    flags.hermesUrl,
    flags.worktrees,
    flags.copy,
    flags.check,
  ].some((flag) => flag !== undefined);
  if (existsSync(file) && !wantsSomething) return undefined;
  if (!EXTENSIONS.includes(extname(file)))
    throw usage(`Name the config with one of: ${EXTENSIONS.join(', ')}.`);
  const choices = await choicesOf(flags, file);
  const { config, variables } = configFor(choices);
  const text = configText(file, config);
  if (existsSync(file)) {
    if (readFileSync(file, 'utf8') === text) return undefined;
    throw new RouterError(
      'CONFIG_EXISTS',
      `${file} says something else, and was left as it is. Edit it, or remove it and run init again. One config serves both ways with --direction both.`,
    );
  }
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw new RouterError('NOT_WRITTEN', `The config was not written: ${messageOf(error)}`);
  }
  for (const { lacks } of new Set([...choices.served, ...choices.delegated])) if (lacks) note(lacks);
  return { variables, worktrees: choices.worktrees };
}

export async function init(flags: Flags): Promise<number> {
  const file =
    flags.config === undefined
      ? (configFileIn(userConfigFolder()) ?? join(userConfigFolder(), 'a2a-router.config.ts'))
      : resolvePath(process.cwd(), flags.config);
  if (flags.config === undefined && existsSync(file)) assertNotPlanted(file);
  const { variables, worktrees } = (await writeConfig(file, flags)) ?? {};
  const written = variables !== undefined;
  const load = async (): Promise<LoadedConfig> => {
    const loaded = await loadFile(file);
    if (written && !flags.force) await assertNoTaskIsDropped(loaded);
    return loaded;
  };
  const loaded = await load().catch((error: unknown) => {
    if (!written) throw error;
    rmSync(file);
    return blame(error, variables);
  });
  const say = flags.json ? () => undefined : print;
  say(
    written
      ? `Wrote ${file}. Tasks will be kept in ${loaded.stateDir}.`
      : `${file} is there already, and was left as it is.`,
  );
  const taken = [...new Set(variables?.read)].filter((name) => firstSet(name));
  if (taken.length > 0) say(`It has the values of ${taken.join(', ')}.`);
  if (worktrees) say(summaryOf(worktrees));

  const { register, json } = flags;
  const client = flags.client?.join();
  const added = await runSteps('init', { register, client, json }, loadedSubject(loaded));

  const suffix = flags.config === undefined ? '' : ` --config ${JSON.stringify(file)}`;
  const steps = [
    'doctor',
    'smoke',
    ...(loaded.config.plugins?.some(({ opensPort }) => opensPort) ? ['start'] : []),
  ];
  say(`\nNext:\n${steps.map((step) => `  a2a-router ${step}${suffix}`).join('\n')}`);
  if (flags.config === undefined && firstSet('CODEX_WORKSPACE_ROOT'))
    note('Unset CODEX_WORKSPACE_ROOT: while it is set, `start` takes no config.');
  if (flags.json) printJson({ config: file, written, worktrees, ...added.json });
  return added.exitStatus;
}
