import type { Command as Program } from 'commander';
import { BUILT_IN_COMMANDS } from '../../config-schema/built-ins.js';
import type { LoadedConfig } from '../../config-schema/index.js';
import { ConfigError, messageOf } from '../../core/control/index.js';
import type { Command } from '../../core/index.js';
import { approvedConfig } from '../lookup/chosen-config.js';
import { note } from '../output/terminal.js';
import { type Flags, foundSubject, loadedSubject, runCommand, type Subject } from './run.js';

function add(program: Program, command: Command, subject: Subject): void {
  const parser = program.createCommand(command.name).copyInheritedSettings(program);
  parser.description(command.description);
  for (const [name, help] of Object.entries(command.arguments ?? {})) parser.argument(name, help);
  for (const [flags, help] of Object.entries(command.options ?? {})) parser.option(flags, help);
  parser.option('--json', 'print the result as JSON').action(async () => {
    process.exitCode = await runCommand(command, parser.args, parser.optsWithGlobals<Flags>(), subject);
  });
  program.addCommand(parser);
}

function addFromConfig(program: Program, loaded: LoadedConfig): void {
  for (const { command, path } of loaded.commands) {
    const taken = program.commands.flatMap((other) => [other.name(), ...other.aliases()]);
    try {
      if (['help', ...taken].includes(command.name))
        throw new Error(`"${command.name}" is the name of another command.`);
      add(program, command, loadedSubject(loaded));
    } catch (error) {
      note(String(new ConfigError([{ path, message: messageOf(error) }], loaded.source)));
    }
  }
}

/**
 * Adds the commands of backends and plugins: the one called `word`, or else all. A config is run only if `word` is no
 * built-in command. One that may not be run, or has a mistake, is told of, and the parser then does without it.
 */
export async function addPluginCommands(
  program: Program,
  word: string | undefined,
  isHelp: boolean,
): Promise<void> {
  const { config: given } = program.opts<Flags>();
  const builtIn = BUILT_IN_COMMANDS.get(word ?? '');
  for (const load of builtIn ? [builtIn] : BUILT_IN_COMMANDS.values())
    add(program, await load(), foundSubject(given));
  if (builtIn) return;

  try {
    const file = await approvedConfig(given, { mayAsk: !isHelp });
    if (file === undefined) return;
    const { loadFile } = await import('../../config-schema/index.js');
    addFromConfig(program, await loadFile(file));
  } catch (error) {
    note(`The commands of the config's plugins are left out. ${String(error)}`);
  }
}
