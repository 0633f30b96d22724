import { useEffect, useRef, useState } from 'preact/hooks';
import { STATE_LABELS } from '../api/index.js';
import { Select } from './select.js';
import { go, type Place, replacePlace } from './state/place.js';
import { useAnswer } from './state/polling.js';

/** A search waits for a pause in the typing. */
const TYPING_MS = 300;
const CALLERS_MS = 15_000;

interface ChoiceProps {
  place: Place;
  name: 'agent' | 'caller' | 'state';
  label: string;
  options: Record<string, string> | string[];
}

function Choice({ place, name, label, options }: ChoiceProps) {
  return (
    <Select
      label={label}
      none={`All ${name}s`}
      options={options}
      value={place[name] ?? ''}
      onChange={(chosen) => go({ ...place, [name]: chosen })}
    />
  );
}

export function CallerChoice({ place }: { place: Place }) {
  const { value = [] } = useAnswer<string[]>('callers', { pauseMs: CALLERS_MS });
  return <Choice place={place} name="caller" label="Caller" options={value} />;
}

interface FieldProps {
  place: Place;
  name: 'search' | 'context';
  label: string;
}

/** Filters the list by what is typed, at Enter or after a pause. */
function Field({ place, name, label }: FieldProps) {
  const applied = place[name] ?? '';
  const [text, setText] = useState(applied);
  const wanted = text.trim();
  // The address follows a moment later, when more may have been typed.
  const own = useRef(applied);
  const apply = (): void => {
    own.current = wanted;
    replacePlace({ ...place, [name]: wanted });
  };
  // A link or the back button has changed the filter.
  useEffect(() => {
    if (applied !== own.current) setText(applied);
    own.current = applied;
  }, [applied]);
  useEffect(() => {
    if (wanted === applied.trim()) return;
    const timer = setTimeout(apply, TYPING_MS);
    return () => clearTimeout(timer);
  }, [wanted, place]);
  return (
    <input
      type="search"
      name={name}
      aria-label={label}
      placeholder={label}
      autocomplete="off"
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
      onKeyDown={({ key }) => key === 'Enter' && apply()}
    />
  );
}

export function TaskFilters({ place, agents }: { place: Place; agents: string[] }) {
  return (
    <div class="filters" role="search">
      <Field place={place} name="search" label="Search prompts and answers" />
      <CallerChoice place={place} />
      <Choice place={place} name="agent" label="Agent" options={agents} />
      <Choice place={place} name="state" label="State" options={STATE_LABELS} />
      <Field place={place} name="context" label="Context id" />
    </div>
  );
}

export function InboxFilters({ place }: { place: Place }) {
  return (
    <div class="filters" role="search">
      <CallerChoice place={place} />
    </div>
  );
}
