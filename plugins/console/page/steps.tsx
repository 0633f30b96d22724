import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { type Command, ITEMS_PER_PAGE, type Page, STATE_LABELS, type Step } from '../api/index.js';
import { taskPath, withQuery } from './state/client.js';
import { Folded, number, Pager, Time } from './controls.js';
import { useAnswer } from './state/polling.js';
import { Code, Problem, Text } from './text.js';

export function StepItem({ step: { state, text } }: { step: Step }) {
  // Progress may quote a command, as a question may, so every character of these is shown.
  const isProgress = state === 'working' && text !== '';
  return (
    <div class={`step ${state}`}>
      {!isProgress && <b>{STATE_LABELS[state]}</b>}
      {text && (
        <p class="prose">
          <Text text={text} exact={isProgress || state === 'input_required'} />
        </p>
      )}
    </div>
  );
}

const COMMAND_LABELS = {
  running: 'Not finished',
  completed: 'Completed',
  failed: 'Failed',
  declined: 'Denied, not run',
};

/** A command is `running` also while it waits for an approval, and stays so if its end was never told. */
export function CommandItem({ command: { command, state, exitCode, output } }: { command: Command }) {
  return (
    <div class="command">
      <Code text={command} />
      <p>
        <span class={`badge ${state}`}>{COMMAND_LABELS[state]}</span>
        {exitCode !== undefined && ` exit status ${exitCode}`}
      </p>
      {output && <Folded title="End of its output">{() => <Code text={output} />}</Folded>}
    </div>
  );
}

interface Props<Item> {
  taskId: string;
  list: 'timeline' | 'commands';
  /** The last page, which is live. */
  newest: Page<Item>;
  children: (item: Item) => ComponentChildren;
}

export function PagedList<Item extends { time: string }>({ taskId, list, newest, children }: Props<Item>) {
  const [before, setBefore] = useState<number>();
  const path = before ? withQuery(taskPath(taskId, list), { before: String(before) }) : undefined;
  const earlier = useAnswer<Page<Item>>(path, { repeat: false });
  const total = newest.from + newest.items.length;
  const end = before ?? total;
  const from = Math.max(0, end - ITEMS_PER_PAGE);
  const later = end + ITEMS_PER_PAGE;
  return (
    <>
      {newest.from > 0 && (
        <Pager
          label={`${number(from + 1)}–${number(end)} of ${number(total)}`}
          back={['Earlier', from > 0 && (() => setBefore(from))]}
          on={['Later', end < total && (() => setBefore(later < total ? later : undefined))]}
        />
      )}
      <Problem error={earlier.error} />
      <ol class={`steps ${list}`}>
        {(path ? earlier.value : newest)?.items.map((item, at) => (
          <li key={from + at}>
            <Time time={item.time} />
            {children(item)}
          </li>
        ))}
      </ol>
    </>
  );
}
