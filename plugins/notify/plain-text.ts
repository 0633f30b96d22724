const MAX_CHARACTERS = 500;

/** One short line, without the characters that a terminal obeys, that reorder text or that take no space. */
export function plainLine(text: string): string {
  const line = text
    .slice(0, 4 * MAX_CHARACTERS)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .replace(/[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu, '')
    .trim();
  const isCut = line.length > MAX_CHARACTERS || text.length > 4 * MAX_CHARACTERS;
  return (isCut ? `${line.slice(0, MAX_CHARACTERS)}…` : line).toWellFormed();
}

const LOOKALIKES: Partial<Record<string, string>> = {
  '`': 'ˋ',
  '\\': '＼',
  '<': '＜',
  '>': '＞',
  '&': '＆',
  '@': '＠',
  '#': '＃',
  '[': '［',
  ']': '］',
  ':': '꞉',
};

/**
 * Someone else's text for a chat. Chats agree on no escapes, and some find mentions and links even in code. So it goes
 * into a code span, with lookalikes for all that could end the span or make a mention, a link or a host name.
 */
export function quotedForChat(line: string): string {
  const inert = line
    .replace(/[`\\<>&@#[\]]|:(?=\S)/g, (character) => LOOKALIKES[character] ?? '')
    .replace(/[.。．｡](?=[\p{L}\p{N}])/gu, '․');
  return `\`${inert}\``;
}
