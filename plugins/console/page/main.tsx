import { render, type VNode } from 'preact';
import { App, NewLink, Notice, Trouble } from './app.js';
import { hasSession, refusalOf, signIn } from './state/client.js';

const ticketInUrl = (): string | undefined => /^#ticket=([\w-]+)$/.exec(location.hash)?.[1];

async function firstScreen(): Promise<VNode> {
  const ticket = ticketInUrl();
  if (ticket) {
    history.replaceState(null, '', '#/tasks');
    const refusal = await signIn(ticket).then(() => undefined, refusalOf);
    if (refusal && refusal.code !== 'UNAUTHENTICATED') return <Trouble error={refusal} />;
  }
  if (hasSession()) return <App />;
  return (
    <Notice title={ticket ? 'This link has been used, or has expired' : 'This tab has no session'}>
      A link opens one tab, once. <NewLink />
    </Notice>
  );
}

// A link that is pasted into an open tab differs only in its fragment, so the browser loads nothing.
addEventListener('hashchange', () => {
  if (ticketInUrl()) location.reload();
});

render(await firstScreen(), document.getElementById('app') ?? document.body);
