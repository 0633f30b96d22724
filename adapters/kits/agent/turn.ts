import { existsSync, statSync } from 'node:fs';
import { isRecord, type Turn } from '../../../core/index.js';

/** What to tell an agent whose earlier conversation could not be resumed. */
export const NOTE_ON_LOST_HISTORY =
  'The earlier messages of this conversation were lost. If the user refers to them, say so and do not guess.';

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** What a plugin adds to the rules of a turn's sandbox. Paths are absolute. */
export interface Reach {
  /** Folders outside the workspace, such as a worktree's git folder. A read-only agent only reads them. */
  writable: string[];
  /** Within what is writable. */
  readOnly: string[];
  hidden: string[];
  /** Folders within what is hidden. In one that lies in the state folder, Codex can add entries, so trust no new ones. */
  visible: string[];
}

function reachIn(given: unknown): Reach {
  const paths = (key: keyof Reach): string[] => {
    const list: unknown = isRecord(given) ? given[key] : undefined;
    return Array.isArray(list) ? list.filter((path) => typeof path === 'string') : [];
  };
  return {
    writable: paths('writable'),
    readOnly: paths('readOnly'),
    hidden: paths('hidden'),
    visible: paths('visible'),
  };
}

/** What plugins have chosen for a turn. */
export interface TurnChoices {
  /** The folder to work in, such as a worktree. */
  workspace: string;
  reach: Reach;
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
    reach: reachIn(settings.reach),
    diff: settings.diff !== false,
    model: text('model'),
    effort: text('reasoningEffort'),
  };
}
