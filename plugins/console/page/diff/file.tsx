import { useEffect, useMemo, useState } from 'preact/hooks';
import { type Binary, type Sizes, sizesOf } from '../../patch/binary.js';
import type { Entry } from '../../patch/files.js';
import type { FileHeader } from '../../patch/headers.js';
import { Text, Unseen } from '../text.js';
import { counted } from '../wording.js';
import { LineCounts } from './counts.js';
import { Lines } from './lines.js';
import { rowsOfHunk, rowsOfSection } from './rows.js';

const PLAIN_MODE = '100644';
const MODES = new Map([
  ['100755', 'executable'],
  ['120000', 'symbolic link'],
  ['160000', 'submodule'],
]);

/** `Text` lets a line break and a tab pass, and a space at either end would not be seen. */
export function Path({ path }: { path: string }) {
  return (
    <span class="diff-path">
      {path
        .split(/([\n\t]|^ | $)/)
        .map((piece, at) => (at % 2 === 0 ? <Text text={piece} exact /> : <Unseen text={piece} />))}
    </span>
  );
}

function modeOf({ oldMode, newMode }: FileHeader): string | undefined {
  const named = (mode: string): string => (MODES.has(mode) ? `${mode} (${MODES.get(mode)})` : mode);
  if (oldMode && newMode && oldMode !== newMode) return `mode ${named(oldMode)} → ${named(newMode)}`;
  const mode = newMode ?? oldMode ?? PLAIN_MODE;
  return mode === PLAIN_MODE ? undefined : (MODES.get(mode) ?? `mode ${mode}`);
}

/** A file's name, what has happened to it, and its counts. */
export function Title({ entry }: { entry: Entry }) {
  const { file, hunks } = entry;
  if (!file) return <span class="diff-name unparsed">Text that could not be parsed</span>;
  const { status, name, source, binary } = file;
  const mode = modeOf(file);
  return (
    <>
      <span class="diff-name">
        {source !== undefined && (
          <>
            <Path path={source} /> →{' '}
          </>
        )}
        <Path path={name} /> {status !== 'modified' && <span class={`diff-tag ${status}`}>{status}</span>}{' '}
        {mode && <span class="diff-tag">{mode}</span>}
      </span>{' '}
      {binary && <span class="diff-counts">binary</span>}
      {hunks.length > 0 && <LineCounts {...entry} />}
    </>
  );
}

function BinaryNote({ binary, status }: { binary: Binary; status: FileHeader['status'] }) {
  const [sizes, setSizes] = useState<Sizes>();
  useEffect(() => void sizesOf(binary).then(setSizes), [binary]);
  if (!binary.forward) return <>Binary file. The patch has neither its content nor its size.</>;
  if (!sizes) return <>Binary file</>;
  const [before, after] = [sizes.before, sizes.after].map((size) =>
    size === undefined ? 'size unknown' : counted(size, 'byte'),
  );
  return (
    <>Binary file, {status === 'added' ? after : status === 'deleted' ? before : `${before} → ${after}`}</>
  );
}

function Body({ entry, isLazy }: { entry: Entry; isLazy: boolean }) {
  const { file, hunks } = entry;
  const rows = useMemo(() => (file ? hunks.flatMap(rowsOfHunk) : rowsOfSection(entry)), [entry]);
  if (rows.length > 0) return <Lines rows={rows} path={file?.name ?? ''} isLazy={isLazy} />;
  return (
    <p class="diff-note">
      {file?.binary ? (
        <BinaryNote binary={file.binary} status={file.status} />
      ) : file?.status === 'added' || file?.status === 'deleted' ? (
        'Empty file'
      ) : (
        'Its content is unchanged.'
      )}
    </p>
  );
}

interface FileProps {
  id: string;
  entry: Entry;
  isLazy: boolean;
  isOpen: boolean;
  onToggle: () => void;
}

export function File({ id, entry, isLazy, isOpen, onToggle }: FileProps) {
  return (
    <div class="diff-file" id={id}>
      <button type="button" class="diff-title" aria-expanded={isOpen} onClick={onToggle}>
        <Title entry={entry} />
      </button>
      {isOpen && <Body entry={entry} isLazy={isLazy} />}
    </div>
  );
}
