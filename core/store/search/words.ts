import { setImmediate } from 'node:timers/promises';
import type { LogEntry, TaskRecord } from '../../log/records.js';
import { isSettled } from '../../model/states.js';
import type { TaskReader } from '../task-reader.js';
import { TaskText, TEXT_CHARACTERS } from './task-text.js';

const WORD_CHARACTERS = 64;
/** As UTF-8 this is within the megabyte that PostgreSQL's tsvector holds. */
const INDEXED_CHARACTERS = 300_000;
/** Of one text. A few signs unfold to as many as 18 characters. */
const FOLDED_CHARACTERS = 2 * TEXT_CHARACTERS;
/** After this much text, other callers get their turn. */
const CHARACTERS_AT_ONCE = 2000;

/** The time to normalize grows with the square of the marks on one letter. Unicode expects no more than 30. */
const EXCESS_MARKS = /([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu;
const ACCENTS = /[\u0300-\u036f]|\p{Variation_Selector}/gu;
/** Scripts in which no space ends a word. Korean joins particles to its words. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]+/gu;
const WORD = new RegExp(`[\\p{L}\\p{N}\\p{M}]{1,${WORD_CHARACTERS}}|\\p{Extended_Pictographic}`, 'gu');

function fold(text: string): string {
  const unfolded = text.replace(EXCESS_MARKS, '$1').normalize('NFKD');
  // By way of lower case, ẞ becomes SS as ß does.
  return unfolded.toLowerCase().toUpperCase().replace(ACCENTS, '').normalize().slice(0, FOLDED_CHARACTERS);
}

/** The stores are given words and not text, since no two databases split or fold it alike. */
function split(text: string, wordsOfRun: (characters: string[]) => string[]): string[] {
  const spaced = fold(text).replace(UNSPACED, (run) => ` ${wordsOfRun(Array.from(run)).join(' ')} `);
  return spaced.match(WORD) ?? [];
}

const pairsOf = (characters: string[]): string[] =>
  characters.slice(1).map((character, at) => `${characters[at] ?? ''}${character}`);

/** The words that a task has to have, each an emoji or of only letters, marks and digits. With none, nothing matches. */
export function searchWords(search: string): string[] {
  return [...new Set(split(search, (run) => (run.length > 1 ? pairsOf(run) : run)))];
}

/** Whether these entries change the words that their task is found by. */
export function changesWords(entries: LogEntry[]): boolean {
  return entries.some((entry) =>
    entry.kind === 'status'
      ? isSettled(entry.status.state)
      : entry.kind === 'message' || entry.kind === 'steer',
  );
}

/** The words of a task's messages, and of its artifacts as they were when it last asked or ended, with spaces between. */
export async function wordsOfTask(reader: TaskReader, task: TaskRecord): Promise<string> {
  const taskText = new TaskText();
  await reader.read(task, [[1, task.seq]], (entry) => taskText.add(entry));
  const words = new Set<string>();
  let characters = 0;
  for (const text of taskText.texts()) {
    for (const word of split(text, (run) => [...run, ...pairsOf(run)])) words.add(word);
    characters += text.length;
    if (characters < CHARACTERS_AT_ONCE) continue;
    characters = 0;
    await setImmediate();
  }
  return [...words].join(' ').slice(0, INDEXED_CHARACTERS).trimEnd();
}
