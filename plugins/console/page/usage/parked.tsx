import type { ParkedView } from '../../api/usage.js';
import { linkTo } from '../state/place.js';
import { Text } from '../text.js';
import { number, titleOf } from '../wording.js';
import { When } from './figures.js';
import { Table } from './table.js';

export function Parked({ parked: { rows, total, isPartial } }: { parked: ParkedView }) {
  return (
    <>
      {rows.length > 0 && (
        <Table
          labels={['Task', 'Caller', 'Agent', 'Goes on at']}
          names={1}
          rows={rows.map(({ id, title, caller, agent, resumeAt }) => [
            <a href={linkTo({ view: 'tasks', task: id })}>
              <Text text={titleOf(title)} />
            </a>,
            <Text text={caller} exact />,
            <Text text={agent} />,
            <When time={resumeAt} />,
          ])}
        />
      )}
      {total === 0 && !isPartial && <p>No task waits for a limit of its provider.</p>}
      {total > rows.length && (
        <p class="about">
          These are the first {number(rows.length)} of {number(total)}.
        </p>
      )}
      {isPartial && (
        <p class="about">There are too many open tasks to look at all. Older ones may be parked.</p>
      )}
    </>
  );
}
