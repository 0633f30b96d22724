import { isUtf8 } from 'node:buffer';
import { closeSync, constants, fstatSync, openSync, readFileSync, realpathSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import type { Diff, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { isRecord } from '../../../core/index.js';
import { isCreation, namesOf, patchOf } from './diff.js';

const MAX_FILE_BYTES = 1024 * 1024;

/** A change that a tool call has reported. Without `newText`, all that is known is that the file was overwritten. */
export type Edit = Diff | { path: string; newText?: undefined };

/** What an agent has reported of its edits since `startedAt`. */
export interface EarlierEdits {
  edits: Edit[];
  startedAt: number;
}

/** OpenCode reports no diff of a file that it writes whole. */
function writeOf({ kind, rawInput: input, rawOutput: output }: ToolCallUpdate): Edit[] {
  if (kind !== 'edit' || !isRecord(input) || !isRecord(output) || !isRecord(output.metadata)) return [];
  const { filepath: path, exists } = output.metadata;
  if (typeof path !== 'string' || typeof input.content !== 'string') return [];
  return [exists === false ? { path, newText: input.content } : { path }];
}

export function editsOf(call: ToolCallUpdate): Edit[] {
  const diffs = (call.content ?? []).filter((item) => item.type === 'diff');
  return diffs.length > 0 ? diffs : writeOf(call);
}

/**
 * The text of a file in the workspace, if it was written after `since`. The path is the agent's word, and the router
 * can read what the agent cannot.
 */
function writtenText(path: string, workspace: string, since: number): string | undefined {
  let file: number | undefined;
  try {
    const real = realpathSync(resolve(workspace, path));
    if (!real.startsWith(realpathSync(workspace) + sep)) return undefined;
    file = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(file);
    if (!stats.isFile() || stats.mtimeMs < since || stats.size > MAX_FILE_BYTES) return undefined;
    const bytes = readFileSync(file);
    return isUtf8(bytes) ? bytes.toString() : undefined;
  } catch {
    // It has been moved or deleted since.
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** What a file held before these edits: null if they made it, and undefined if one of them has no single place in it. */
function textBefore(edits: Edit[], after: string): string | null | undefined {
  const [first] = edits;
  if (first?.newText !== undefined && isCreation(first)) return null;
  let text = after;
  for (const edit of edits.toReversed()) {
    if (edit.newText === undefined || typeof edit.oldText !== 'string') return undefined;
    const at = text.indexOf(edit.newText);
    if (at < 0 || at !== text.lastIndexOf(edit.newText)) return undefined;
    text = text.slice(0, at) + edit.oldText + text.slice(at + edit.newText.length);
  }
  return text;
}

function asReported(edit: Edit, workspace: string): string {
  if (edit.newText !== undefined) return patchOf(edit, workspace);
  const { from, to } = namesOf(edit.path, workspace);
  return `Files ${from} and ${to} differ\n`;
}

/**
 * A task's edits as a unified diff. Agents report excerpts, which no tool can apply, so each file's edits are undone
 * on its text to learn what it held. Where that fails, they are given as they were reported.
 */
export function wholeDiffOf(edits: Edit[], workspace: string, since: number): string {
  const patches = [...new Set(edits.map(({ path }) => path))].flatMap((path) => {
    const own = edits.filter((edit) => edit.path === path);
    const newText = writtenText(path, workspace, since);
    const oldText = newText === undefined ? undefined : textBefore(own, newText);
    if (newText === undefined || oldText === undefined) return own.map((edit) => asReported(edit, workspace));
    return oldText === newText ? [] : patchOf({ path, oldText, newText }, workspace);
  });
  return patches.join('');
}
