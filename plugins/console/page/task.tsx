import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { ArtifactView, Head, TaskView } from '../api/index.js';
import { post, taskPath } from './state/client.js';
import { Badge, Button, Folded, number, useFocus } from './controls.js';
import { Changes } from './diff/changes.js';
import { useTask } from './state/feed.js';
import { linkTo } from './state/place.js';
import { useAction } from './state/polling.js';
import { Answer } from './markdown/answer.js';
import { OpenRequest } from './request.js';
import { CommandItem, PagedList, StepItem } from './steps.js';
import { Blocks } from './blocks.js';
import { Code, Problem, Text } from './text.js';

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
      <h3>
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

function Cancel({ id }: { id: string }) {
  const [sure, setSure] = useState(false);
  const { busy, error, run } = useAction();
  const cancel = (): void => {
    document.getElementById('task-title')?.focus();
    run(() => post(taskPath(id, 'cancel')));
  };
  return (
    <>
      <Button weighty onPress={!busy && (() => setSure(!sure))}>
        {busy ? 'Canceling…' : sure ? 'Keep the task' : 'Cancel task'}
      </Button>
      {sure && !busy && (
        <Button weighty look="danger" onPress={cancel}>
          Yes, cancel it
        </Button>
      )}
      <Problem error={error} />
    </>
  );
}

function Header({ task: { head, title, own } }: { task: TaskView }) {
  const { id, agent, contextId: context, state, ended } = head;
  return (
    <header>
      <h2 id="task-title" ref={useFocus<HTMLHeadingElement>()} tabIndex={-1}>
        <Text text={title || 'A message without text'} />
      </h2>
      <div class="actions">
        <span role="status">
          <Badge state={state} />
        </span>
        <span class="about">
          <Text text={agent} /> in{' '}
          <a
            href={linkTo({ view: 'tasks', agent, context, task: id })}
            title="List the tasks of this context"
          >
            <Text text={context} exact />
          </a>
        </span>
        {own && ended && (
          <a class="button" href={linkTo({ view: 'send', agent, context })}>
            Follow up
          </a>
        )}
        {!ended && <Cancel id={id} />}
      </div>
    </header>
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

function Details({ task }: { task: TaskView }) {
  const { head, history, artifacts, timeline, commands } = task;
  const { id, state, ended, isUnknown, note, request, usage, metadata } = head;
  return (
    <>
      <Header task={task} />
      <OpenRequest taskId={id} request={request} />
      {(ended || isUnknown) && note && (
        <p class={`prose outcome ${state}`}>
          <Text text={note} />
        </p>
      )}
      {ended && <Changes taskId={id} />}
      <div class="columns">
        <div>
          {artifacts.map((artifact) => (
            <Artifact key={artifact.id} artifact={artifact} live={!ended} />
          ))}
          {commands.items.length > 0 && (
            <Section title="Commands" note="that the agent ran or asked to run">
              <PagedList taskId={id} list="commands" newest={commands}>
                {(command) => <CommandItem command={command} />}
              </PagedList>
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
            {() => <Code text={JSON.stringify({ id, metadata }, undefined, 2)} />}
          </Folded>
        </div>
        <div>
          {Object.keys(usage).length > 0 && (
            <Section title="Usage" note="in tokens">
              <Usage usage={usage} />
            </Section>
          )}
          <Section title="Timeline">
            <PagedList taskId={id} list="timeline" newest={timeline}>
              {(step) => <StepItem step={step} />}
            </PagedList>
          </Section>
        </div>
      </div>
    </>
  );
}

export function TaskPane({ id }: { id: string }) {
  const { value, error } = useTask(id);
  return (
    <article class="task" aria-label="Task">
      <Problem error={error} />
      {value ? <Details task={value} /> : !error && <p class="empty">Loading…</p>}
    </article>
  );
}
