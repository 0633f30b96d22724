import { useId, useMemo, useState } from 'preact/hooks';
import { entriesOf, type Entry, totalsOf } from '../../patch/files.js';
import { Button } from '../controls.js';
import { number } from '../wording.js';
import { PatchTotals } from './counts.js';
import { File, Title } from './file.js';
import { isLarge, PART_ROWS } from './lines.js';

const FILES_AT_ONCE = 500;
const UNFOLDED_ROWS = 5 * PART_ROWS;

/** The files that would make the page too long for a browser. */
function foldedAtFirst(entries: Entry[]): Set<number> {
  const folded = new Set<number>();
  let rows = 0;
  for (const [at, { added, removed }] of entries.entries()) {
    rows += Math.min(added + removed, PART_ROWS);
    if (rows > UNFOLDED_ROWS) folded.add(at);
  }
  return folded;
}

/** A patch, file by file, under a list of its files. */
export function Files({ patch }: { patch: string }) {
  const { entries, totals, isLazy } = useMemo(() => {
    const entries = entriesOf(patch);
    return { entries, totals: totalsOf(entries), isLazy: isLarge(patch) };
  }, [patch]);
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  const [folded, setFolded] = useState<ReadonlySet<number>>(() => foldedAtFirst(entries));
  const id = useId();
  const shown = entries.slice(0, limit);
  const left = entries.length - shown.length;
  const areAllFolded = shown.every((_, at) => folded.has(at));

  const fold = (at: number, isFolded: boolean): void => {
    const next = new Set(folded);
    if (isFolded) next.add(at);
    else next.delete(at);
    setFolded(next);
  };
  const toggle = (at: number): void => {
    // A title that has stuck to the top would else go out of view with its file.
    const file = document.getElementById(`${id}-${at}`);
    if (
      file &&
      file.getBoundingClientRect().top < (file.firstElementChild?.getBoundingClientRect().top ?? 0) - 2
    )
      file.scrollIntoView();
    fold(at, !folded.has(at));
  };
  const jumpTo = (at: number): void => {
    const file = document.getElementById(`${id}-${at}`);
    file?.querySelector('button')?.focus({ preventScroll: true });
    file?.scrollIntoView();
    if (folded.has(at)) fold(at, false);
  };

  return (
    <div class="diff-files">
      <div class="diff-index">
        <div class="diff-totals">
          <PatchTotals {...totals} />
          <Button onPress={() => setFolded(new Set(areAllFolded ? [] : shown.keys()))}>
            {areAllFolded ? 'Unfold all' : 'Fold all'}
          </Button>
        </div>
        <ul aria-label="Changed files">
          {shown.map((entry, at) => (
            <li>
              <button type="button" onClick={() => jumpTo(at)}>
                <Title entry={entry} />
              </button>
            </li>
          ))}
        </ul>
      </div>
      {totals.hasUnparsed && (
        <p class="diff-warning">
          Some of this patch could not be parsed. That text is shown as it is written and is not counted, but
          git may apply it.
        </p>
      )}
      {shown.map((entry, at) => (
        <File
          id={`${id}-${at}`}
          entry={entry}
          isLazy={isLazy}
          isOpen={!folded.has(at)}
          onToggle={() => toggle(at)}
        />
      ))}
      {entries.length > FILES_AT_ONCE && (
        <Button onPress={left > 0 && (() => setLimit(limit + FILES_AT_ONCE))}>
          {left > 0 ? `Show more files (${number(left)} left)` : 'All files are shown'}
        </Button>
      )}
    </div>
  );
}
