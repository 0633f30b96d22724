/** A branch and its commits are named after the message that asked for them. A private message has an empty title. */

const SLUG_CHARACTERS = 40;
const SUBJECT_CHARACTERS = 72;

/** The longest start of `text` that has whole words and fits, or else as much of the first word as does. */
function fitted(text: string, space: string, limit: number): string {
  if (text.length <= limit) return text;
  const end = text.lastIndexOf(space, limit);
  return text.slice(0, end > 0 ? end : limit).replace(/\p{Cs}$/u, '');
}

const firstLineOf = (title: string): string =>
  (title.trim().split('\n')[0] ?? '').replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim();

export function branchFor(title: string, id: string): string {
  const words =
    firstLineOf(title)
      .normalize('NFC')
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return words.length > 0
    ? `a2a/${fitted(words.join('-'), '-', SLUG_CHARACTERS)}-${id.slice(0, 6)}`
    : `a2a/${id}`;
}

export function commitMessageFor(
  title: string,
  { agent, taskId }: { agent: string; taskId: string },
): string {
  const subject = fitted(firstLineOf(title), ' ', SUBJECT_CHARACTERS) || `Work of ${agent}`;
  return `${subject}\n\nAgent: ${agent}\nTask: ${taskId}`;
}
