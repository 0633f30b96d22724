import { existsSync, statSync } from 'node:fs';
import type { Turn } from '../../../core/index.js';

/** What to tell an agent whose earlier conversation could not be resumed. */
export const NOTE_ON_LOST_HISTORY =
  'The earlier messages of this conversation were lost. If the user refers to them, say so and do not guess.';

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** What plugins have chosen for a turn. */
export interface TurnChoices {
  /** The folder to work in, such as a worktree. */
  workspace: string;
  /** The backend should return the edits that it knows of. A plugin that returns the changes itself turns this off. */
  diff: boolean;
  model: string | undefined;
  effort: string | undefined;
}

/** Reads `turn.settings`. A backend lists the keys that it obeys in `describe().settings`. */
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
