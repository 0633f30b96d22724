import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Head, type State, STATE_LABELS } from '../api/index.js';

/** A task's state. One that has a `resumeAt` is parked. */
export function Badge({ state, resumeAt }: { state: State; resumeAt?: string }) {
  if (resumeAt) return <span class="badge parked">Parked</span>;
  return <span class={`badge ${state}`}>{STATE_LABELS[state]}</span>;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DATED = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'short',
  hourCycle: 'h23',
});

export function Time({ time }: { time: string }) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time dateTime={time} title={time}>
      {(isToday ? CLOCK : DATED).format(date)}
    </time>
  );
}

/** A task's state, and if it is parked, until when. */
export function Status({ head: { state, resumeAt } }: { head: Head }) {
  return (
    <>
      <Badge state={state} resumeAt={resumeAt} />{' '}
      {resumeAt && (
        <span class="about">
          until <Time time={resumeAt} />
        </span>
      )}
    </>
  );
}

interface ButtonProps {
  children: ComponentChildren;
  /** `false` turns the button off. Unlike `disabled`, that keeps the keyboard's focus where it is. */
  onPress: (() => void) | false;
  look?: 'primary' | 'danger';
  /** The second click of a double click does not count, for it may land on a button that has just appeared. */
  weighty?: boolean;
}

export function Button({ children, onPress, look, weighty = false }: ButtonProps) {
  return (
    <button
      type="button"
      class={look}
      aria-disabled={!onPress}
      onClick={({ detail }) => {
        if (onPress && !(weighty && detail > 1)) onPress();
      }}
    >
      {children}
    </button>
  );
}

type Turn = [label: string, onPress: ButtonProps['onPress']];

export function Pager({ label, back, on }: { label: string; back: Turn; on: Turn }) {
  return (
    <div class="pager">
      <span>{label}</span>
      {[back, on].map(([name, onPress]) => (
        <Button onPress={onPress}>{name}</Button>
      ))}
    </div>
  );
}

/** A ref whose element takes the focus when it appears. */
export function useFocus<T extends HTMLElement>(wanted = true) {
  const element = useRef<T>(null);
  useLayoutEffect(() => {
    if (wanted) element.current?.focus();
  }, [wanted]);
  return element;
}

/** For a control that is about to go, and would take the focus with it: the task's or conversation's title gets it. */
export function focusTitle(options?: FocusOptions): void {
  document.getElementById('task-title')?.focus(options);
}

/** Enter makes a new line in a text area, so Ctrl-Enter or Cmd-Enter sends its form. */
export function submitOnControlEnter(event: KeyboardEvent & { currentTarget: HTMLFormElement }): void {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}

export function Folded({ title, children }: { title: string; children: () => ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && children()}
    </details>
  );
}
