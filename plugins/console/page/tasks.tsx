import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button } from './controls.js';
import { InboxFilters, TaskFilters } from './filters.js';
import { Rows } from './rows.js';
import { withQuery } from './state/client.js';
import { go, linkTo, type Place } from './state/place.js';
import { TaskPane } from './task.js';

const currentRow = (): HTMLElement | null => document.querySelector('.rows .row[tabindex="0"]');

/** When a task is closed, its row gets the focus, which would otherwise be lost with the task. */
function useFocusOnReturn(task: string | undefined): void {
  const row = useRef<HTMLElement | null>(null);
  useLayoutEffect(() => {
    if (task) row.current = currentRow();
    else if (row.current) (row.current.isConnected ? row.current : currentRow())?.focus();
  }, [task]);
}

/** All tasks, or in the inbox those that wait. An open task stands beside the list, or on a phone in its place. */
export function Tasks({ place, agents }: { place: Place; agents: string[] }) {
  const { view, task, agent, caller, state, context, search } = place;
  const isInbox = view === 'inbox';
  const path = isInbox ? 'inbox' : 'tasks';
  const query = isInbox ? { caller } : { agent, caller, state, context, search };
  const listOnly = { ...place, task: undefined };
  const [isWide, setWide] = useState(false);
  const list = useRef<HTMLDivElement>(null);
  useFocusOnReturn(task);

  const backToList = ({ key }: KeyboardEvent): void => {
    if (key !== 'Escape') return;
    if (list.current?.checkVisibility()) currentRow()?.focus();
    else go(listOnly);
  };
  return (
    <>
      <h1 class="unshown">{isInbox ? 'Inbox' : 'Tasks'}</h1>
      <div class={`split ${task ? (isWide ? 'open wide' : 'open') : ''}`}>
        <div class="list" ref={list}>
          {isInbox ? <InboxFilters place={place} /> : <TaskFilters place={place} agents={agents} />}
          <Rows key={withQuery(path, query)} place={place} path={path} query={query} />
        </div>
        {task && (
          <div class="pane" onKeyDown={backToList}>
            <div class="pane-bar">
              <a href={linkTo(listOnly)}>{isInbox ? 'Back to the inbox' : 'Back to the list'}</a>
              <Button onPress={() => setWide(!isWide)}>{isWide ? 'Show the list' : 'Hide the list'}</Button>
            </div>
            <TaskPane key={task} id={task} />
          </div>
        )}
      </div>
    </>
  );
}
