import { useEffect, useRef, useState } from 'preact/hooks';
import { type Exchange, isAnswer, type Remark } from '../../api/conversation.js';
import { Badge, number, Time } from '../controls.js';
import { Answer } from '../markdown/answer.js';
import { taskPath, withQuery } from '../state/client.js';
import { useTask } from '../state/feed.js';
import { linkTo } from '../state/place.js';
import { POLL_MS, useAnswer } from '../state/polling.js';
import { Blocks } from '../blocks.js';
import { Problem, Text } from '../text.js';
import { useLatest } from './latest.js';
import { counted } from './wording.js';

function titleOf({ kind }: Remark, caller: string, agent: string): string {
  return { prompt: caller, steering: `${caller}, steering`, request: `${agent} asked`, reply: 'The reply' }[
    kind
  ];
}

function Footer({ exchange: { head, changes } }: { exchange: Exchange }) {
  const { resumeAt } = head.metadata;
  return (
    <footer>
      <Badge state={head.state} />
      {typeof resumeAt === 'string' && (
        <span class="about">
          Parked until <Time time={resumeAt} />
        </span>
      )}
      {changes && (
        <span class="summary">
          {counted(changes.files, 'file')} changed <ins>+{number(changes.added)}</ins>{' '}
          <del>−{number(changes.removed)}</del>
        </span>
      )}
      <a href={linkTo({ view: 'tasks', task: head.id })}>
        {changes ? 'Review the changes' : 'Open the task'}
      </a>
    </footer>
  );
}

function Said({ exchange, caller }: { exchange: Exchange; caller: string }) {
  const { head, remarks, answers, createdAt } = exchange;
  // Some agents answer in their last status, and not in an artifact.
  const isNoteTheAnswer = head.state === 'completed' && answers.length === 0;
  return (
    <>
      {remarks
        .filter(({ kind, messageId }) => kind !== 'request' || messageId !== head.request?.inReplyTo)
        .map((remark, at) => (
          <div key={at} class={`remark from-${remark.kind}`}>
            <p>
              <b>
                <Text text={titleOf(remark, caller, head.agent)} />
              </b>{' '}
              {at === 0 && <Time time={createdAt} />}
            </p>
            <Blocks blocks={remark.blocks} />
          </div>
        ))}
      {answers.map(({ id, blocks }) => (
        <Answer key={id} blocks={blocks} live={!head.ended} />
      ))}
      {head.note &&
        !head.request &&
        (isNoteTheAnswer ? (
          <Answer blocks={[{ kind: 'text', text: head.note }]} />
        ) : (
          <div class={head.ended ? `ending ${head.state}` : 'about'}>
            <Blocks blocks={[{ kind: 'text', text: head.note }]} />
          </div>
        ))}
      <Footer exchange={exchange} />
    </>
  );
}

function SaidLive({ exchange, caller }: { exchange: Exchange; caller: string }) {
  const { value } = useTask(exchange.head.id);
  const isAhead = value && !exchange.head.ended;
  const live = isAhead && { head: value.head, answers: value.artifacts.filter(isAnswer) };
  return <Said exchange={{ ...exchange, ...live }} caller={caller} />;
}

/** Read once for each version of the task, and again after a failure. */
function useExchange(id: string, version: string) {
  const [attempt, setAttempt] = useState(0);
  const path = withQuery(taskPath(id, 'exchange'), { version, attempt: String(attempt) });
  const { value, error } = useAnswer<Exchange>(path, { repeat: false });
  useEffect(() => {
    const timer = error && setTimeout(() => setAttempt((before) => before + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [error]);
  return { exchange: useLatest(value), error };
}

interface ExchangeProps {
  id: string;
  version: string;
  caller: string;
  /** Only one task of a context runs at a time, so the page holds one feed. */
  isOpen: boolean;
}

export function ExchangeItem({ id, version, caller, isOpen }: ExchangeProps) {
  const { exchange, error } = useExchange(id, version);
  // To change back at the task's end would draw its answer anew, under the reader's selection.
  const wasOpen = useRef(false);
  wasOpen.current ||= isOpen;
  const View = wasOpen.current ? SaidLive : Said;
  return (
    <li class="exchange">
      {exchange ? <View exchange={exchange} caller={caller} /> : !error && <p class="about">Loading…</p>}
      <Problem error={error} />
    </li>
  );
}
