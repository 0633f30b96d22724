import { useState } from 'preact/hooks';
import { type RowPage, STATE_LABELS } from '../api/index.js';
import { withQuery } from './state/client.js';
import { Badge, number, Pager, Time } from './controls.js';
import { go, linkTo, type Place } from './state/place.js';
import { useAnswer } from './state/polling.js';
import { TaskPane } from './task.js';
import { Problem, Text } from './text.js';

function moveAmongRows(event: KeyboardEvent): void {
  const row = (event.target as HTMLElement).closest('li');
  const isDown = event.key === 'ArrowDown';
  if (!isDown && event.key !== 'ArrowUp') return;
  event.preventDefault();
  (isDown ? row?.nextElementSibling : row?.previousElementSibling)?.querySelector('a')?.focus();
}

function Filters({ place, agents }: { place: Place; agents: string[] }) {
  const choices = [
    { key: 'agent', label: 'Agent', all: 'All agents', options: agents.map((name) => [name, name]) },
    { key: 'state', label: 'State', all: 'All states', options: Object.entries(STATE_LABELS) },
  ] as const;
  return (
    <form
      class="filters"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        const id = (new FormData(event.currentTarget).get('id') as string).trim();
        go({ ...place, context: id });
      }}
    >
      {choices.map(({ key, label, all, options }) => (
        <select
          aria-label={label}
          value={place[key] ?? ''}
          onChange={(event) => go({ ...place, [key]: event.currentTarget.value })}
        >
          <option value="">{all}</option>
          {options.map(([value, name]) => (
            <option value={value}>{name}</option>
          ))}
        </select>
      ))}
      <ContextField context={place.context ?? ''} />
    </form>
  );
}

function ContextField({ context }: { context: string }) {
  const [draft, setDraft] = useState({ context, text: context });
  return (
    <input
      name="id"
      aria-label="Context id"
      placeholder="Context id, then Enter"
      value={draft.context === context ? draft.text : context}
      onInput={(event) => setDraft({ context, text: event.currentTarget.value })}
    />
  );
}

function Rows({ place, path, query }: { place: Place; path: string; query: Partial<Place> }) {
  const [trail, setTrail] = useState<string[]>([]);
  const { value, error } = useAnswer<RowPage>(withQuery(path, { ...query, page: trail.at(-1) }));
  const isInbox = path === 'inbox';
  const count = value
    ? `${number(value.total)} ${isInbox ? 'waiting' : value.total === 1 ? 'task' : 'tasks'}`
    : '';
  return (
    <>
      <ul class="rows" aria-label="Tasks" onKeyDown={moveAmongRows}>
        {value?.rows.map(({ id, agent, state, time, title }, at, rows) => (
          <li key={id}>
            <a
              href={linkTo({ ...place, task: id })}
              aria-current={id === place.task}
              // The list is one stop for Tab, and the arrow keys move within it.
              tabIndex={
                id === place.task || (at === 0 && !rows.some((row) => row.id === place.task)) ? 0 : -1
              }
            >
              <span class="title">
                <Text text={title || 'A message without text'} />
              </span>
              <Badge state={state} />
              <span class="about">
                <Text text={agent} />
              </span>
              <Time time={time} />
            </a>
          </li>
        ))}
      </ul>
      <div class="rest">
        <Problem error={error} />
        {!value && !error && <p class="empty">Loading…</p>}
        {value?.rows.length === 0 && (
          <p class="empty">{isInbox && value.total === 0 ? 'Nothing waits for you.' : 'No tasks here.'}</p>
        )}
      </div>
      <Pager
        label={count}
        back={['Newer', trail.length > 0 && (() => setTrail(trail.slice(0, -1)))]}
        on={['Older', value?.next ? () => setTrail([...trail, value.next]) : false]}
      />
    </>
  );
}

function backToList({ key }: KeyboardEvent): void {
  if (key === 'Escape') document.querySelector<HTMLElement>('.rows a[tabindex="0"]')?.focus();
}

/** A list beside the task that is open: all tasks, or in the inbox those that wait. */
export function Tasks({ place, agents }: { place: Place; agents: string[] }) {
  const { view, agent, state, context, task } = place;
  const isInbox = view === 'inbox';
  const path = isInbox ? 'inbox' : 'tasks';
  const query = isInbox ? {} : { agent, state, context };
  return (
    <div class="split" onKeyDown={backToList}>
      <div class="list">
        <h1>{isInbox ? 'Inbox' : 'Tasks'}</h1>
        {!isInbox && <Filters place={place} agents={agents} />}
        <Rows key={withQuery(path, query)} place={place} path={path} query={query} />
      </div>
      {task ? (
        <TaskPane key={task} id={task} />
      ) : (
        <p class="empty">
          {isInbox ? 'Choose a request to read and answer it.' : 'Choose a task to follow it.'}
        </p>
      )}
    </div>
  );
}
