import { isAbsolute, relative, sep } from 'node:path';
import type { Diff, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';

/** Comparing takes the square of this many steps, on the router's only thread. */
const MAX_CHANGED_LINES = 1000;

const signed = (lines: string[], sign: string): string => lines.map((line) => `${sign}${line}\n`).join('');
const linesIn = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));
const rangeOf = ({ length }: string[]): string => `${Math.min(length, 1)},${length}`;

/** Gemini CLI gives a new file an empty old text. */
export const isCreation = ({ oldText, _meta: meta }: Diff): boolean =>
  typeof oldText !== 'string' || (oldText === '' && meta?.kind === 'add');

/** A file's names on the two sides of a diff. */
export function namesOf(path: string, workspace: string): { from: string; to: string } {
  const steps = isAbsolute(path) ? relative(workspace, path).split(sep) : ['..'];
  const named = (side: string): string => (steps[0] === '..' ? path : [side, ...steps].join('/'));
  return { from: named('a'), to: named('b') };
}

export function patchOf(diff: Diff, workspace: string): string {
  const { path, oldText, newText } = diff;
  const names = namesOf(path, workspace);
  const from = isCreation(diff) ? '/dev/null' : names.from;
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(from, names.to, oldText ?? '', newText, undefined, undefined, options);
  if (patch !== undefined) return patch;

  const [before, after] = [linesIn(oldText ?? ''), linesIn(newText)];
  const header = `--- ${from}\n+++ ${names.to}\n@@ -${rangeOf(before)} +${rangeOf(after)} @@\n`;
  return header + signed(before, '-') + signed(after, '+');
}

/** A tool call's edits as a unified diff. An agent may report excerpts of a file, and lines then count from those. */
export function diffOf({ content }: ToolCallUpdate, workspace: string): string {
  return (content ?? []).map((item) => (item.type === 'diff' ? patchOf(item, workspace) : '')).join('');
}
