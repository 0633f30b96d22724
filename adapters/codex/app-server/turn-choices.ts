import { existsSync, statSync } from 'node:fs';
import type { Turn } from '../../../core/index.js';
import { codexErrors } from './errors.js';

/** The keys of `turn.settings` that both Codex backends obey. */
export const OBEYED_SETTINGS = ['workspace', 'diff', 'model', 'reasoningEffort'];

export interface TurnChoices {
  workspace: string;
  diff: boolean;
  model: string | undefined;
  effort: string | undefined;
}

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export function choicesOf({ settings }: Pick<Turn, 'settings'>, ownWorkspace: string): TurnChoices {
  const text = (key: string): string | undefined =>
    typeof settings[key] === 'string' ? settings[key] : undefined;
  return {
    workspace: text('workspace') ?? ownWorkspace,
    diff: settings.diff !== false,
    model: text('model'),
    effort: text('reasoningEffort'),
  };
}

export function assertWorkspace(turn: Pick<Turn, 'settings'>, ownWorkspace: string): void {
  if (!isFolder(ownWorkspace) || !isFolder(choicesOf(turn, ownWorkspace).workspace))
    throw codexErrors.workspaceGone();
}
