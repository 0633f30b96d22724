import { useEffect } from 'preact/hooks';
import type { Overview } from '../api/index.js';
import { Agents } from './agents.js';
import { Conversation } from './conversation/page.js';
import { NewLink, Notice, Outage } from './notices.js';
import { Send } from './send.js';
import { UNAUTHENTICATED } from './state/client.js';
import { useLatest } from './state/latest.js';
import { linkTo, type Place, usePlace } from './state/place.js';
import { useAnswer } from './state/polling.js';
import { Tasks } from './tasks.js';
import { Usage } from './usage/page.js';
import { number } from './wording.js';

const TABS = { tasks: 'Tasks', inbox: 'Inbox', agents: 'Agents', usage: 'Usage', send: 'Send' };

function View({ place, agents }: { place: Place; agents: string[] }) {
  if (place.view === 'agents') return <Agents />;
  if (place.view === 'usage') return <Usage />;
  if (place.view === 'conversation') return <Conversation key={linkTo(place)} place={place} />;
  if (place.view === 'send') return <Send key={linkTo(place)} place={place} agents={agents} />;
  return <Tasks place={place} agents={agents} />;
}

function Tabs({ current, waiting }: { current: string; waiting: number }) {
  return (
    <nav aria-label="Views">
      {Object.entries(TABS).map(([view, label]) => (
        <a href={linkTo({ view })} aria-current={view === current ? 'page' : undefined}>
          {label} {view === 'inbox' && waiting > 0 && <span class="count">{number(waiting)}</span>}
        </a>
      ))}
    </nav>
  );
}

export function App() {
  const place = usePlace();
  const { value, error } = useAnswer<Overview>('overview', { whileHidden: true });
  const isLive = value !== undefined && !error;
  const hasEnded = error?.code === UNAUTHENTICATED;
  const waiting = isLive ? value.waiting : 0;
  // A view stays through any trouble, and with it what has been typed there.
  const agents = useLatest(value?.agents);

  const mark = error ? '(offline) ' : waiting > 0 ? `(${number(waiting)}) ` : '';
  useEffect(() => {
    document.title = `${mark}a2a-router`;
  }, [mark]);

  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="icon.svg" alt="" width={24} height={24} />
          <b>a2a-router</b>
        </span>
        <Tabs current={place.view === 'conversation' ? 'tasks' : place.view} waiting={waiting} />
        <span class="session">
          {isLive && <span class="badge completed">Live</span>}
          {error && <span class="badge failed">Offline</span>}
        </span>
        {error && !hasEnded && <Outage error={error} />}
      </header>
      <main hidden={hasEnded}>{agents && <View place={place} agents={agents} />}</main>
      {hasEnded && (
        <main>
          <Notice title="This session has ended">
            A session lasts seven days at most. <NewLink />
          </Notice>
        </main>
      )}
    </>
  );
}
