import type { Counts } from '../../patch/files.js';
import { counted, number } from '../wording.js';

export function LineCounts({ added, removed }: Counts) {
  return (
    <span class="diff-counts">
      <span class="plus">+{number(added)}</span> <span class="minus">−{number(removed)}</span>
    </span>
  );
}

export function PatchTotals({ files, added, removed }: Counts & { files: number }) {
  return (
    <span class="diff-sum">
      <b>{counted(files, 'file')} changed</b> <LineCounts added={added} removed={removed} />
    </span>
  );
}
