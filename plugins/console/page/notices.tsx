import type { ComponentChildren } from 'preact';
import type { Refusal } from '../api/index.js';
import { isAway, UNREACHABLE } from './state/client.js';
import { Problem, Text } from './text.js';

/** Stands in place of a view. */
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

/** Stands above a view that can no longer be kept up to date. */
export function Outage({ error: { code, message } }: { error: Refusal }) {
  return (
    <p class="outage" role="alert">
      {code === UNREACHABLE ? (
        <>
          <b>The router does not answer.</b> What you see may be out of date. If it has stopped, run{' '}
          <code>a2a-router start</code> and do not reload: this page reconnects by itself. If it runs, it may
          have given up this port. <NewLink />
        </>
      ) : (
        <>
          <b>The router has a problem.</b> <Text text={message} />
        </>
      )}
    </p>
  );
}

/** Why a part of a view could not be loaded, unless the page's frame says so for all of them. */
export function LoadProblem({ error }: { error: Refusal | undefined }) {
  return isAway(error) ? null : <Problem error={error} />;
}
