import { posix } from 'node:path';
import { type CommandArgument, forEachChild, parse, type SyntaxNode, type WordPart } from 'unbash';

/** What bash, sh and zsh all take as it stands, outside quotes. Zsh expands a leading `=`, and each a leading `~`. */
const PLAIN_TEXT = /^(?!=)(?:[\w@%+=:,./-]|(?<=\w)~)+$/;
/** Between double quotes, no `$` at all: the parser takes some for text that bash does not, as in `"$["`. */
const PLAIN_IN_QUOTES = /^"(?:[^"\\$`]|\\.)*"$/;
/** A shell and a parser may disagree about these. */
const CONTROL_CHARACTER = /(?![\t\n])\p{Cc}/u;
/** Codex's model may name any file as its shell, also one that it has written. */
const SYSTEM_SHELL = /^\/(?:usr\/|usr\/local\/|opt\/homebrew\/)?bin\/(?:ba|z)?sh$/;

const SHELL = /^(?:ba|da|k|z)?sh$/;
/** Programs that run a command which is given among their arguments. */
const LAUNCHERS = /^(?:builtin|command|doas|env|exec|find|nice|nohup|setsid|stdbuf|sudo|time|timeout|xargs)$/;
/** These bound the work that one request can cause. */
const MAX_CHARACTERS = 16_000;
const MAX_SCRIPTS = 32;
const MAX_LAUNCHER_WORDS = 16;

/** The parser recurses, and takes quadratic time over nesting. So it does not understand what is very long or deep. */
function withinLimits<T>(script: string, read: () => T): T | undefined {
  try {
    return script.length > MAX_CHARACTERS ? undefined : read();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function isLiteral(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted') return PLAIN_IN_QUOTES.test(part.text);
  return part.type === 'SingleQuoted' || (part.type === 'Literal' && PLAIN_TEXT.test(part.text));
}

function literalOf(word: CommandArgument): string | undefined {
  if (word.type !== 'Word') return undefined;
  return (word.parts?.every(isLiteral) ?? PLAIN_TEXT.test(word.text)) ? word.value : undefined;
}

function literalWordsOf(script: string): string[] | undefined {
  const { commands, errors = [] } = parse(script);
  const command = commands[0]?.command;
  if (errors.length > 0 || command?.type !== 'Command' || !command.name) return undefined;
  const written = [command.name, ...command.args];
  // The parser is tolerant, so whatever it has put elsewhere or skipped is found by what is left over.
  const gaps = [...written, undefined].map((word, at) => script.slice(written[at - 1]?.end ?? 0, word?.pos));
  if (!gaps.every((gap) => /^[ \t]*$/.test(gap))) return undefined;
  const words = written.map(literalOf);
  return words.every((word) => word !== undefined) ? words : undefined;
}

/** The words of a script that is one program with literal arguments and nothing else. Any other has none. */
export function plainWordsOf(script: string): string[] | undefined {
  return CONTROL_CHARACTER.test(script) ? undefined : withinLimits(script, () => literalWordsOf(script));
}

/** The script of a command that Codex has wrapped as `/bin/bash -lc SCRIPT`. Any other command is its own script. */
export function unwrapped(command: string): string {
  const [shell = '', flag = '', script = command, ...rest] = plainWordsOf(command) ?? [];
  return SYSTEM_SHELL.test(shell) && /^-l?c$/.test(flag) && rest.length === 0 ? script : command;
}

function scriptRunBy([program = '', ...args]: string[]): string | undefined {
  if (program === 'eval') return args.join(' ');
  const flag = SHELL.test(program) ? args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg)) : -1;
  return flag < 0 ? undefined : args.slice(flag + 1).find((arg) => !arg.startsWith('-'));
}

/** With its program's name in place of its path. */
export const byName = ([program = '', ...args]: string[]): string[] => [posix.basename(program), ...args];

/** Where a launcher's own options end is not known, so the command may begin at any of its next words. */
function withLaunched(words: string[]): string[][] {
  const starts = LAUNCHERS.test(posix.basename(words[0] ?? '')) ? words.slice(0, MAX_LAUNCHER_WORDS) : [''];
  return starts.map((_, at) => byName(words.slice(at)));
}

/** Every command that can be seen in a script, as words: also in substitutions, behind launchers and in nested shells. */
export function commandsIn(script: string): string[][] {
  const found: string[][] = [];
  const scripts = new Set([script]);
  const take = (words: string[]): void => {
    found.push(words);
    const nested = scriptRunBy(words);
    if (nested !== undefined && scripts.size < MAX_SCRIPTS) scripts.add(nested);
  };
  const visit = (node: SyntaxNode): void => {
    if (node.type === 'Command' && node.name)
      withLaunched(
        [node.name, ...node.args].map((word) => (word.type === 'Word' ? word.value : word.text)),
      ).forEach(take);
    forEachChild(node, visit);
  };
  for (const next of scripts) withinLimits(next, () => visit(parse(next)));
  return found;
}
