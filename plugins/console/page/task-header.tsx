import { useState } from 'preact/hooks';
import type { Head, TaskView } from '../api/index.js';
import { Button, focusTitle, Status, Time, useFocus } from './controls.js';
import { post, taskPath, UNREACHABLE } from './state/client.js';
import { linkTo } from './state/place.js';
import { useAction } from './state/polling.js';
import { Facts, Problem, Text } from './text.js';
import { titleOf } from './wording.js';

/** It stays on the page when the task has ended, since that may be why a cancel was refused. */
function Cancel({ head: { id, ended } }: { head: Head }) {
  const [sure, setSure] = useState(false);
  const { busy, error, run } = useAction();
  const cancel = (): void => {
    focusTitle();
    setSure(false);
    run(() => post(taskPath(id, 'cancel')));
  };
  const verdict = error?.code === UNREACHABLE ? 'may not have been canceled' : 'was not canceled';
  return (
    <>
      {!ended && (
        <Button weighty onPress={!busy && (() => setSure(!sure))}>
          {busy ? 'Canceling…' : sure ? 'Keep the task' : 'Cancel task'}
        </Button>
      )}
      {!ended && sure && (
        <Button weighty look="danger" onPress={cancel}>
          Yes, cancel it
        </Button>
      )}
      <Problem error={error && { message: `The task ${verdict}. ${error.message}` }} />
    </>
  );
}

/** It stands below the changes, which may be long. */
function goToTimeline(): void {
  const heading = document.querySelector<HTMLElement>('.task > [aria-label="Timeline"] h3');
  heading?.focus({ preventScroll: true });
  heading?.scrollIntoView();
}

export function TaskHeader({ task: { head, title, caller, byOperator } }: { task: TaskView }) {
  const { agent, contextId: context, createdAt, repository, base, branch, model } = head;
  return (
    <header>
      <h2 id="task-title" ref={useFocus<HTMLHeadingElement>()} tabIndex={-1}>
        <Text text={titleOf(title)} />
      </h2>
      <div class="actions">
        <span role="status">
          <Status head={head} />
        </span>
        <span class="about">
          {byOperator && 'The operator, for '}
          <b>
            <Text text={caller} exact />
          </b>
          {byOperator && ','} asked{' '}
          <b>
            <Text text={agent} />
          </b>{' '}
          {createdAt && <Time time={createdAt} />}
        </span>
        <div class="actions">
          <a class="button" href={linkTo({ view: 'conversation', caller, agent, context })}>
            Conversation
          </a>
          <Button onPress={goToTimeline}>Timeline</Button>
          <Cancel head={head} />
        </div>
      </div>
      <Facts facts={{ Repository: repository, Base: base, Branch: branch, Model: model }} />
    </header>
  );
}
