import type { ComponentChildren } from 'preact';
import type { ArtifactView, Block, Head, TaskView } from '../api/index.js';
import { Blocks } from './blocks.js';
import { Folded } from './controls.js';
import { Changes } from './diff/changes.js';
import { Answer } from './markdown/answer.js';
import { LoadProblem } from './notices.js';
import { isNoteTheAnswer, noteOf, Outcome } from './outcome.js';
import { OpenRequest } from './request.js';
import { useTask } from './state/feed.js';
import { Timeline } from './steps.js';
import { TaskHeader } from './task-header.js';
import { Code, Text } from './text.js';
import { number } from './wording.js';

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

/** An agent that was sent back to work answers again, under the same name. */
function nameOf(artifact: ArtifactView, artifacts: ArtifactView[]): string {
  const { id, name } = artifact;
  if (name === undefined) return id;
  const namesakes = artifacts.filter((other) => other.name === name);
  return namesakes.length > 1 ? `${name}, ${namesakes.indexOf(artifact) + 1} of ${namesakes.length}` : name;
}

function Artifact({ name, blocks, live }: { name: string; blocks: Block[]; live: boolean }) {
  const isDiff = blocks[0]?.kind === 'diff';
  const title = isDiff ? 'Diff' : blocks[0]?.kind === 'text' ? 'Answer' : 'Artifact';
  return (
    <Section title={title} note={name}>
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
      <TaskHeader task={task} />
      <OpenRequest taskId={id} request={request} />
      <Prompt task={task} />
      {isNoteTheAnswer(head, artifacts) ? (
        <Section title="Answer">
          <Answer blocks={noteOf(head)} />
        </Section>
      ) : (
        <Outcome head={head} />
      )}
      {artifacts.map((artifact) => (
        <Artifact
          key={artifact.id}
          name={nameOf(artifact, artifacts)}
          blocks={artifact.blocks}
          live={!ended}
        />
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
