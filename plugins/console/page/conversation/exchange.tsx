import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type Exchange, type Head, isAnswer } from '../../api/index.js';
import { Blocks } from '../blocks.js';
import { Status } from '../controls.js';
import { PatchTotals } from '../diff/counts.js';
import { Answer } from '../markdown/answer.js';
import { LoadProblem } from '../notices.js';
import { isNoteTheAnswer, noteOf, Outcome } from '../outcome.js';
import { OpenRequest } from '../request.js';
import { taskPath, withQuery } from '../state/client.js';
import { useTask } from '../state/feed.js';
import { useLatest } from '../state/latest.js';
import { linkTo } from '../state/place.js';
import { useAnswer } from '../state/polling.js';
import { number, verdictOf } from '../wording.js';
import { RemarkCard } from './remark.js';

function Footer({ exchange: { head, changes, hasPassed } }: { exchange: Exchange }) {
  return (
    <footer>
      <Status head={head} />
      {changes && <PatchTotals {...changes} />}
      {hasPassed !== undefined && (
        <span class={`verdict ${hasPassed ? 'completed' : 'failed'}`}>{verdictOf(hasPassed)}</span>
      )}
      <a href={linkTo({ view: 'tasks', task: head.id })}>
        {changes ? 'Review the changes' : 'Open the task'}
      </a>
    </footer>
  );
}

/** The words of the newest status. An open task has no timeline here to tell how it goes on. */
function Note({ exchange: { head, answers } }: { exchange: Exchange }) {
  if (!head.note || head.request) return null;
  if (isNoteTheAnswer(head, answers)) return <Answer blocks={noteOf(head)} author={head.agent} />;
  if (head.ended) return <Outcome head={head} />;
  return (
    <div class="about">
      <Blocks blocks={noteOf(head)} />
    </div>
  );
}

interface ExchangeProps {
  id: string;
  version: string;
  /** Its place among the conversation's tasks, from 1. */
  position: number;
  caller: string;
  /** Only one task of a context runs at a time, so the page holds one feed. */
  isOpen: boolean;
  wasOpenOnArrival: boolean;
}

type SaidProps = ExchangeProps & { exchange: Exchange; children?: ComponentChildren };

function Said({ exchange, caller, children }: SaidProps) {
  const { head, remarks, answers } = exchange;
  return (
    <>
      {remarks
        .filter(({ kind, messageId }) => kind !== 'request' || messageId !== head.request?.inReplyTo)
        .map((remark) => (
          <RemarkCard remark={remark} caller={caller} agent={head.agent} />
        ))}
      {answers.map(({ id, blocks }) => (
        <Answer key={id} blocks={blocks} live={!head.ended} author={head.agent} />
      ))}
      <Note exchange={exchange} />
      {children}
      <Footer exchange={exchange} />
    </>
  );
}

/** `OpenRequest` shows its first request unasked. That of a task which came later could appear under a click. */
function Asking({ head, isExpected }: { head: Head; isExpected: boolean }) {
  const [isReady, setReady] = useState(isExpected);
  useEffect(() => setReady(true), []);
  return <OpenRequest taskId={head.id} request={isReady ? head.request : undefined} />;
}

function SaidLive(props: SaidProps) {
  const { id, exchange, wasOpenOnArrival } = props;
  const { value, error } = useTask(id);
  const live = value &&
    !exchange.head.ended && { head: value.head, answers: value.artifacts.filter(isAnswer) };
  return (
    <Said {...props} exchange={{ ...exchange, ...live }}>
      {value && <Asking head={value.head} isExpected={wasOpenOnArrival} />}
      <LoadProblem error={error} />
    </Said>
  );
}

export function ExchangeItem(props: ExchangeProps) {
  const { id, version, position, isOpen } = props;
  const { value, error } = useAnswer<Exchange>(withQuery(taskPath(id, 'exchange'), { version }), {
    repeat: false,
  });
  const exchange = useLatest(value);
  // To change back at the task's end would draw its answer anew, under the reader's selection.
  const wasOpen = useRef(false);
  wasOpen.current ||= isOpen;
  const View = wasOpen.current ? SaidLive : Said;
  return (
    <li class="exchange">
      <h2 class="unshown">Task {number(position)}</h2>
      {exchange ? <View {...props} exchange={exchange} /> : <p class="about">Loading…</p>}
      <LoadProblem error={error} />
    </li>
  );
}
