import { useMemo } from 'preact/hooks';
import { linesOf, sectionsOf } from '../../patch/sections.js';
import { isLarge, Lines } from './lines.js';
import { rowsOfFile, rowsOfSection } from './rows.js';

interface DiffProps {
  text: string;
  /** The text is a whole file that is added or removed. */
  sign?: '+' | '-';
  /** Picks the language. */
  path?: string;
  /** Nothing is cut short or paged, as an approval needs it. */
  isWhole?: boolean;
}

/** Every line of a diff, with nothing summed up or folded. */
export function Diff({ text, sign, path = '', isWhole }: DiffProps) {
  const rows = useMemo(
    () => (sign ? rowsOfFile(linesOf(text), sign) : sectionsOf(text).flatMap(rowsOfSection)),
    [text, sign],
  );
  if (rows.length === 0) return null;
  return (
    <div class="diff-file">
      <Lines rows={rows} path={path} isLazy={isLarge(text)} isWhole={isWhole} />
    </div>
  );
}
