import type { Activity, BackendEvent } from '../../../core/index.js';

/** A status is kept with its task's record and rewritten on every commit, so it stays short. */
const MAX_CHARACTERS = 4000;

const shortened = (text: string): string =>
  text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS).toWellFormed()}…` : text;

/** The events that show callers this text, unless it is blank, and store this activity. Long texts and commands are cut. */
export function progress(text: string, given?: Activity): BackendEvent[] {
  const activity = given?.kind === 'command' ? { ...given, command: shortened(given.command) } : given;
  if (text.trim()) return [{ status: { message: shortened(text) }, ...(activity && { activity }) }];
  return activity ? [{ activity }] : [];
}
