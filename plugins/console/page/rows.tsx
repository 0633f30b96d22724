import { useState } from 'preact/hooks';
import type { Row, RowPage } from '../api/index.js';
import { Badge, Pager, Time } from './controls.js';
import { LoadProblem } from './notices.js';
import { withQuery } from './state/client.js';
import { linkTo, type Place, useHistoryState } from './state/place.js';
import { POLL_MS, useAnswer } from './state/polling.js';
import { Text } from './text.js';
import { number, titleOf } from './wording.js';

/** A search costs the router far more than a list does. */
const SEARCH_PAUSE_MS = 10_000;

/** Ids that the router makes begin with the time, so it is their ends that tell them apart. */
const shortened = (id: string): string =>
  id.replace(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{4}(?=[\da-f]{8}$)/, '…');

function moveAmongRows(event: KeyboardEvent): void {
  const isDown = event.key === 'ArrowDown';
  if (!(event.target instanceof Element) || (!isDown && event.key !== 'ArrowUp')) return;
  event.preventDefault();
  const row = event.target.closest('li');
  (isDown ? row?.nextElementSibling : row?.previousElementSibling)?.querySelector('a')?.focus();
}

function Summary({ row: { title, state, resumeAt, caller, agent, time } }: { row: Row }) {
  return (
    <>
      <span class="title">
        <Text text={titleOf(title)} />
      </span>
      <span class="when">
        {resumeAt && 'until '}
        <Time time={resumeAt ?? time} />
      </span>
      <Badge state={state} resumeAt={resumeAt} />
      <span class="about">
        <bdi class="caller">
          <Text text={caller} exact />
        </bdi>{' '}
        to <Text text={agent} />
      </span>
    </>
  );
}

function ConversationLink({ row: { caller, agent, contextId }, tabIndex }: { row: Row; tabIndex: number }) {
  return (
    <a
      class="context"
      href={linkTo({ view: 'conversation', caller, agent, context: contextId })}
      title="Read this conversation"
      tabIndex={tabIndex}
    >
      <span class="unshown">Conversation </span>
      <Text text={shortened(contextId)} exact />
    </a>
  );
}

interface RowsProps {
  place: Place;
  path: 'tasks' | 'inbox';
  query: Omit<Place, 'view'>;
}

function emptyText({ path, query: { search, caller } }: RowsProps, total: number): string {
  if (total > 0) return 'No more tasks here.';
  if (path === 'inbox') return caller ? 'Nothing of this caller waits for you.' : 'Nothing waits for you.';
  return search ? 'No task here has all of these words.' : 'No tasks here.';
}

/** One page of a list, kept up to date. */
export function Rows(props: RowsProps) {
  const { place, path, query } = props;
  const [trail, setTrail] = useHistoryState<string[]>(withQuery(path, query), []);
  const { value, error } = useAnswer<RowPage>(withQuery(path, { ...query, page: trail.at(-1) }), {
    pauseMs: query.search ? SEARCH_PAUSE_MS : POLL_MS,
  });
  const noun = path === 'inbox' ? 'waiting' : value?.total === 1 ? 'task' : 'tasks';
  const rows = value?.rows ?? [];
  // Tab stops at one row only, and the arrow keys move to the others.
  const [focused, setFocused] = useState(place.task);
  const stop = rows.find(({ id }) => id === focused) ?? rows[0];
  return (
    <>
      <ul class="rows" aria-label="Tasks" onKeyDown={moveAmongRows}>
        {rows.map((row) => (
          <li key={row.id} onFocusIn={() => setFocused(row.id)}>
            <a
              class="row"
              href={linkTo({ ...place, task: row.id })}
              aria-current={row.id === place.task}
              tabIndex={row === stop ? 0 : -1}
            >
              <Summary row={row} />
            </a>
            <ConversationLink row={row} tabIndex={row === stop ? 0 : -1} />
          </li>
        ))}
      </ul>
      <div class="rest">
        <LoadProblem error={error} />
        {!value && !error && <p class="empty">Loading…</p>}
        {value && rows.length === 0 && <p class="empty">{emptyText(props, value.total)}</p>}
      </div>
      <Pager
        label={value ? `${number(value.total)} ${noun}` : ''}
        back={['Newer', trail.length > 0 && (() => setTrail(trail.slice(0, -1)))]}
        on={['Older', value?.next ? () => setTrail([...trail, value.next]) : false]}
      />
    </>
  );
}
