import { byName, commandsIn, plainWordsOf } from './shell.js';

/** Leading words, and how the config spells them. */
export interface Rule {
  text: string;
  words: string[];
}

/** `undefined` if the text is more than plain words. */
export function ruleOf(text: string): Rule | undefined {
  const words = plainWordsOf(text);
  return words && { text, words };
}

const startsWith = (words: string[], start: string[]): boolean =>
  start.every((word, at) => words[at] === word);

function hasInOrder(words: string[], wanted: string[]): boolean {
  return words.reduce((found, word) => found + Number(word === wanted[found]), 0) === wanted.length;
}

/** The first rule that some command in the script begins with. */
export function denyingRule(script: string, deny: Rule[]): Rule | undefined {
  const commands = deny.length > 0 ? commandsIn(script) : [];
  return deny.find((rule) => commands.some((words) => startsWith(words, byName(rule.words))));
}

/**
 * The first rule that the script, which has to be one plain command, begins with. There is none if it has the words of
 * a deny rule with others between them, as `git -C . push` has.
 */
export function allowingRule(script: string, allow: Rule[], deny: Rule[]): Rule | undefined {
  const words = plainWordsOf(script);
  if (!words || deny.some((rule) => hasInOrder(byName(words), byName(rule.words)))) return undefined;
  return allow.find((rule) => startsWith(words, rule.words));
}
