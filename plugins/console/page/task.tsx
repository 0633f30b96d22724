import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { isAnswer } from '../api/conversation.js';
import type { ArtifactView, Block, Head, TaskView } from '../api/index.js';
import { Blocks } from './blocks.js';
import { Badge, Button, focusTitle, Folded, Time, useFocus } from './controls.js';
import { Changes } from './diff/changes.js';
import { Answer } from './markdown/answer.js';
import { LoadProblem } from './notices.js';
import { OpenRequest } from './request.js';
import { post, taskPath, UNREACHABLE } from './state/client.js';
import { useTask } from './state/feed.js';
import { linkTo } from './state/place.js';
import { useAction } from './state/polling.js';
import { ParkedUntil, Timeline } from './steps.js';
import { Code, Problem, Text } from './text.js';
import { number, titleOf } from './wording.js';

const USAGE_LABELS = new Map([
  ['inputTokens', 'Input'],
  ['cachedInputTokens', 'Cached'],
  ['outputTokens', 'Output'],
  ['reasoningOutputTokens', 'Reasoning'],
  ['totalTokens', 'Total'],
]);

function Section({ title, note, children }: { title: string; note?: string; children: ComponentChildren }) {
  return (
    <section aria-label={title}>
      <h3 tabIndex={-1}>
        {title}{' '}
        {note && (
          <small>
            <Text text={note} />
          </small>
        )}
      </h3>
      {children}
    </section>
  );
}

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

const timeIn = (value: unknown): string | undefined =>
  typeof value === 'string' && !isNaN(Date.parse(value)) ? value : undefined;

/** It stands below the changes, which may be long. */
function goToTimeline(): void {
  const heading = document.querySelector<HTMLElement>('.task > [aria-label="Timeline"] h3');
  heading?.focus({ preventScroll: true });
  heading?.scrollIntoView();
}

function Header({ task: { head, title, caller, byOperator } }: { task: TaskView }) {
  const { agent, contextId: context, state, metadata } = head;
  const createdAt = timeIn(metadata.createdAt);
  const resumeAt = state === 'submitted' && timeIn(metadata.resumeAt);
  return (
    <header>
      <h2 id="task-title" ref={useFocus<HTMLHeadingElement>()} tabIndex={-1}>
        <Text text={titleOf(title)} />
      </h2>
      <div class="actions">
        <span role="status">
          <Badge state={state} /> {resumeAt && <ParkedUntil time={resumeAt} />}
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
        <a class="button" href={linkTo({ view: 'conversation', caller, agent, context })}>
          Conversation
        </a>
        <Button onPress={goToTimeline}>Timeline</Button>
        <Cancel head={head} />
      </div>
    </header>
  );
}

/** The first message, unless the title is all of it. */
function Prompt({ task: { title, history } }: { task: TaskView }) {
  const blocks = history[0]?.blocks ?? [];
  if (blocks.every(({ text }) => text.trim() === title)) return null;
  return (
    <Section title="Prompt">
      <div class="quoted">
        <Blocks blocks={blocks} />
      </div>
    </Section>
  );
}

/** The words of the last status. Some agents answer there, and not in an artifact. */
function Outcome({ task: { head, artifacts } }: { task: TaskView }) {
  const { state, ended, isUnknown, note } = head;
  if (!note || !(ended || isUnknown)) return null;
  const blocks: Block[] = [{ kind: 'text', text: note }];
  const isTheAnswer =
    state === 'completed' && (head.metadata.answerInStatus === true || !artifacts.some(isAnswer));
  return isTheAnswer ? (
    <Section title="Answer">
      <Answer blocks={blocks} />
    </Section>
  ) : (
    <div class={`quoted ${state}`}>
      <Blocks blocks={blocks} />
    </div>
  );
}

function Artifact({ artifact, live }: { artifact: ArtifactView; live: boolean }) {
  const { id, name, blocks } = artifact;
  const isDiff = blocks[0]?.kind === 'diff';
  const title = isDiff ? 'Diff' : blocks[0]?.kind === 'text' ? 'Answer' : 'Artifact';
  return (
    <Section title={title} note={name ?? id}>
      <Answer blocks={blocks} live={live && !isDiff} />
    </Section>
  );
}

function Usage({ usage }: Pick<Head, 'usage'>) {
  return (
    <dl class="figures">
      {Object.entries(usage).map(([key, value]) => (
        <div key={key}>
          <dt>
            <Text text={USAGE_LABELS.get(key) ?? key} />
          </dt>
          <dd>{number(value)}</dd>
        </div>
      ))}
    </dl>
  );
}

function Details({ task, isLive }: { task: TaskView; isLive: boolean }) {
  const { head, history, artifacts } = task;
  const { id, ended, request, usage, metadata } = head;
  return (
    <>
      <Header task={task} />
      <OpenRequest taskId={id} request={request} />
      <Prompt task={task} />
      <Outcome task={task} />
      {artifacts.map((artifact) => (
        <Artifact key={artifact.id} artifact={artifact} live={!ended} />
      ))}
      {ended && <Changes taskId={id} />}
      <Section title="Timeline">
        <Timeline task={task} isLive={isLive} />
      </Section>
      {Object.keys(usage).length > 0 && (
        <Section title="Usage" note="in tokens">
          <Usage usage={usage} />
        </Section>
      )}
      <Folded title={`Messages (${number(history.length)})`}>
        {() =>
          history.map(({ fromAgent, blocks }) => (
            <div class="said">
              <b>{fromAgent ? 'From the agent' : 'To the agent'}</b>
              <Blocks blocks={blocks} />
            </div>
          ))
        }
      </Folded>
      <Folded title="Id and metadata">
        {() => <Code text={JSON.stringify({ id, contextId: head.contextId, metadata }, undefined, 2)} />}
      </Folded>
    </>
  );
}

export function TaskPane({ id }: { id: string }) {
  const { value, error } = useTask(id);
  return (
    <article class="task" aria-label="Task">
      <LoadProblem error={error} />
      {value ? <Details task={value} isLive={!error} /> : !error && <p class="empty">Loading…</p>}
    </article>
  );
}
