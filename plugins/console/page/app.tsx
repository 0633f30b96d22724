import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Overview, Refusal } from '../api/index.js';
import { Agents } from './agents.js';
import { UNREACHABLE } from './state/client.js';
import { number } from './controls.js';
import { linkTo, type Place, usePlace } from './state/place.js';
import { useAnswer } from './state/polling.js';
import { Send } from './send.js';
import { Tasks } from './tasks.js';

const VIEWS = { tasks: 'Tasks', inbox: 'Inbox', agents: 'Agents', send: 'Send' };

export function Notice({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="notice card" role="alert">
      <h1>{title}</h1>
      <p>{children}</p>
    </div>
  );
}

export function NewLink() {
  return (
    <>
      Run <code>a2a-router console</code> for a new link.
    </>
  );
}

export function Trouble({ error: { code, message } }: { error: Refusal }) {
  if (code === 'UNAUTHENTICATED') {
    return (
      <Notice title="This session is gone">
        A session ends with the router that made it. <NewLink />
      </Notice>
    );
  }
  if (code !== UNREACHABLE) return <Notice title="The router has a problem">{message}</Notice>;
  return (
    <Notice title="The router does not answer">
      If it has stopped, its tasks are kept. Start it with <code>a2a-router start</code>, and run{' '}
      <code>a2a-router console</code> for a new link. This page keeps trying.
    </Notice>
  );
}

function View({ place, agents }: { place: Place; agents: string[] }) {
  if (place.view === 'agents') return <Agents />;
  if (place.view === 'send') return <Send key={linkTo(place)} place={place} agents={agents} />;
  return <Tasks place={place} agents={agents} />;
}

export function App() {
  const place = usePlace();
  const { value, error } = useAnswer<Overview>('overview');
  const waiting = value?.waiting ?? 0;
  // While the router is away its last state is hidden but kept, so that a draft outlasts a short break.
  const agents = useRef<string[] | undefined>(undefined);
  agents.current = value?.agents ?? agents.current;
  useEffect(() => {
    document.title = waiting > 0 ? `(${number(waiting)}) a2a-router` : 'a2a-router';
  }, [waiting]);
  return (
    <>
      <header class="bar">
        <img src="icon.svg" alt="" width={24} height={24} />
        <b>a2a-router</b>
        <nav>
          {Object.entries(VIEWS).map(([view, label]) => (
            <a href={linkTo({ view })} aria-current={view === place.view ? 'page' : undefined}>
              {label} {view === 'inbox' && waiting > 0 && <span class="count">{number(waiting)}</span>}
            </a>
          ))}
        </nav>
        {value && <span class="badge completed">Live</span>}
      </header>
      {error && <Trouble error={error} />}
      <main hidden={error !== undefined}>
        {agents.current && <View place={place} agents={agents.current} />}
      </main>
    </>
  );
}
