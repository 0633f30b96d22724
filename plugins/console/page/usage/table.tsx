import type { ComponentChildren } from 'preact';

interface TableProps {
  labels: string[];
  /** How many columns name a row. The others hold figures. */
  names: number;
  rows: ComponentChildren[][];
  total?: ComponentChildren[];
}

/** At phone width each row becomes a block, in which a figure has its column's label above it. */
export function Table({ labels, names, rows, total }: TableProps) {
  const rowOf = (cells: ComponentChildren[]) => (
    <tr>
      {cells.map((cell, at) => (
        <td class={at < names ? 'name' : undefined} data-label={labels[at]}>
          {cell}
        </td>
      ))}
    </tr>
  );
  return (
    <table>
      <thead>
        <tr>
          {labels.map((label, at) => (
            <th scope="col" class={at < names ? 'name' : undefined}>
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{rows.map(rowOf)}</tbody>
      {total && <tfoot>{rowOf(total)}</tfoot>}
    </table>
  );
}
