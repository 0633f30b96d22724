import { parsePatch, type StructuredPatchHunk } from 'diff';

export interface Hunk extends StructuredPatchHunk {
  /** Its `@@` line. */
  heading: string;
}

/** Some hunks, and all the lines between them and the hunks before. */
export interface Section {
  header: string[];
  hunks: Hunk[];
}

const HEADING = /^@@ -\d+(,\d+)? \+\d+(,\d+)? @@/;

export const linesOf = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

function hunksIn(text: string): StructuredPatchHunk[] {
  try {
    return parsePatch(text).flatMap(({ hunks }) => hunks);
  } catch {
    return [];
  }
}

/** The library skips whatever it does not know, so its hunks are laid over the lines, and the rest is kept. */
function sectionsIn(text: string): Section[] {
  const lines = linesOf(text);
  const unparsed = [{ header: lines, hunks: [] }];
  const hunks = hunksIn(text).values();
  const sections: Section[] = [];
  let section: Section | undefined;
  let next = 0;
  for (const [at, line] of lines.entries()) {
    if (at < next) continue;
    const isHeading = /^@@\s/.test(line);
    if (!section || (!isHeading && section.hunks.length > 0))
      sections.push((section = { header: [], hunks: [] }));
    if (!isHeading) {
      section.header.push(line);
      continue;
    }
    const hunk = hunks.next().value;
    if (!hunk || !HEADING.test(line) || hunk.lines.some((own, n) => own !== lines[at + 1 + n]))
      return unparsed;
    section.hunks.push({ ...hunk, heading: line });
    next = at + 1 + hunk.lines.length;
  }
  return sections;
}

/**
 * Each line of `text` is in exactly one section. No line of a hunk can start as git's header does, so one file that
 * cannot be parsed does not spoil the others.
 */
export const sectionsOf = (text: string): Section[] =>
  text.split(/(?<=\n)(?=diff --git )/).flatMap(sectionsIn);
