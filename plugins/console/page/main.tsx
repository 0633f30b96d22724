import { render, type VNode } from 'preact';
import { App } from './app.js';
import { NewLink, Notice } from './notices.js';
import { hasSession, refusalOf, signIn, UNREACHABLE } from './state/client.js';

const ticketInUrl = (): string | undefined => /^#ticket=([\w-]+)$/.exec(location.hash)?.[1];

async function firstScreen(): Promise<VNode> {
  const ticket = ticketInUrl();
  if (ticket) history.replaceState(null, '', '#/tasks');
  const refusal = ticket ? await signIn(ticket).then(() => undefined, refusalOf) : undefined;
  if (await hasSession()) return <App />;
  const title = !refusal
    ? 'This browser has no session'
    : refusal.code === UNREACHABLE
      ? 'The router did not answer'
      : 'This link has been used, or has expired';
  return (
    <main>
      <Notice title={title}>
        A link works once, within two minutes. <NewLink />
      </Notice>
    </main>
  );
}

// A link that is pasted into an open tab differs only in its fragment, so the browser loads nothing.
addEventListener('hashchange', () => {
  if (ticketInUrl()) location.reload();
});

render(await firstScreen(), document.getElementById('app') ?? document.body);
