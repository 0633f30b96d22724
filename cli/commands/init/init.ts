import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { loadFile } from '../../../config-schema/index.js';
import {
  configFileIn,
  EXTENSIONS,
  stateBase,
  stateDirOverride,
  userConfigFolder,
} from '../../../config-schema/places.js';
import { assertNotPlanted } from '../../../config-schema/trust.js';
import { blame, firstSet, type Variables } from '../../../config-schema/variables.js';
import { isInside, resolvePath } from '../../../core/control/index.js';
import { messageOf, RouterError } from '../../../core/index.js';
import { configFor, configText, DIRECTIONS, type Choices } from './init-config.js';
import { loadedSubject, runSteps } from '../../plugin-commands/run.js';
import { canAsk, note, print, printJson, typedLine } from '../../output/terminal.js';

interface Flags extends Partial<Choices> {
  config?: string;
  register?: boolean;
  client?: string;
  json?: boolean;
}

const usage = (message: string): RouterError => new RouterError('USAGE', message);

async function ask(question: string, flag: string): Promise<string> {
  const typed = canAsk() ? await typedLine(question) : undefined;
  if (typed === undefined) throw usage(`Give ${flag}. Nothing was written.`);
  return typed;
}

const agrees = async (question: string): Promise<boolean> =>
  canAsk() && /^y/i.test(await ask(`${question} [y/N] `, 'an answer'));

async function askDirection(): Promise<Choices['direction']> {
  const menu =
    '1  Serve Codex to other agents (inbound)\n2  Let Codex delegate to Hermes (outbound)\n3  Both\nWhich? [1] ';
  const typed = (await ask(menu, '--direction inbound, outbound or both')).toLowerCase() || '1';
  return DIRECTIONS.find((name, at) => typed === name || typed === String(at + 1)) ?? askDirection();
}

async function workspaceOf(named?: string): Promise<string> {
  const given =
    named ?? (await ask(`Which folder should Codex work in? [${process.cwd()}] `, '--workspace FOLDER'));
  // A folder that is dropped on a terminal comes in quotes.
  const workspace = resolvePath(process.cwd(), given.replace(/^(['"])(.*)\1$/, '$2'));
  if (existsSync(workspace) && statSync(workspace).isDirectory()) return workspace;
  if (named !== undefined) throw usage(`${workspace} is not a folder. Nothing was written.`);
  note(`${workspace} is not a folder.`);
  return workspaceOf();
}

async function choicesOf(flags: Flags, file: string): Promise<Choices> {
  const registers = flags.register === true;
  const implied =
    flags.workspace !== undefined ? (registers ? 'both' : 'inbound') : registers ? 'outbound' : undefined;
  const direction = flags.direction ?? implied ?? (await askDirection());
  const stateDir = stateDirOverride() ?? (flags.config === undefined ? join(stateBase(), 'main') : undefined);
  const { hermesUrl } = flags;
  if (direction === 'outbound') return { direction, stateDir, hermesUrl };

  const named = flags.workspace ?? firstSet('CODEX_WORKSPACE_ROOT')?.value;
  const workspace = await workspaceOf(named);
  let sandbox = flags.sandbox ?? firstSet('A2A_ROUTER_SANDBOX')?.value;
  if (named === undefined)
    sandbox ??= (await agrees('May Codex change files there?')) ? 'workspace-write' : 'read-only';
  const reached = [file, stateDir ?? file].find((path) => isInside(path, workspace));
  if (reached !== undefined && sandbox !== 'read-only')
    throw usage(
      `${reached} would lie in the workspace, where Codex could rewrite it. Choose a narrower workspace, or --sandbox read-only.`,
    );
  return { direction, workspace, sandbox, port: flags.port, stateDir, hermesUrl };
}

/** If the file is new, returns the variables that were read for it. */
async function writeConfig(file: string, flags: Flags): Promise<Variables | undefined> {
  const wantsSomething = [flags.direction, flags.workspace, flags.sandbox, flags.port, flags.hermesUrl].some(
    (flag) => flag !== undefined,
  );
  if (existsSync(file) && !wantsSomething) return undefined;
  if (!EXTENSIONS.includes(extname(file)))
    throw usage(`Name the config with one of: ${EXTENSIONS.join(', ')}.`);
  const { config, variables } = configFor(await choicesOf(flags, file));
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
  return variables;
}

export async function init(flags: Flags): Promise<number> {
  const file =
    flags.config === undefined
      ? (configFileIn(userConfigFolder()) ?? join(userConfigFolder(), 'a2a-router.config.ts'))
      : resolvePath(process.cwd(), flags.config);
  if (flags.config === undefined && existsSync(file)) assertNotPlanted(file);
  const variables = await writeConfig(file, flags);
  const written = variables !== undefined;
  const loaded = await loadFile(file).catch((error: unknown) => {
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

  const { register, client, json } = flags;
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
  if (flags.json) printJson({ config: file, written, ...added.json });
  return added.exitStatus;
}
