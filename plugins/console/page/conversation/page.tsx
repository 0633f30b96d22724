import { useEffect, useRef, useState } from 'preact/hooks';
import { type ConversationView, OWNER } from '../../api/index.js';
import { Button, focusTitle, useFocus } from '../controls.js';
import { LoadProblem } from '../notices.js';
import { withQuery } from '../state/client.js';
import { useLatest } from '../state/latest.js';
import { linkTo, type Place } from '../state/place.js';
import { useAnswer } from '../state/polling.js';
import { Problem, Text } from '../text.js';
import { counted, placeOf } from '../wording.js';
import { ExchangeItem } from './exchange.js';
import { type Address, Closed, ReplyBox } from './reply.js';

const TASKS_PER_STEP = 30;

function Header({ address, conversation }: { address: Address; conversation: ConversationView }) {
  const { label, tasks, earlier, later, closed, repository, base } = conversation;
  const where = (repository ?? base) ? ` in ${placeOf(conversation)}` : '';
  return (
    <header>
      <h1 id="task-title" ref={useFocus<HTMLHeadingElement>()} tabIndex={-1}>
        <Text text={label} exact /> {closed && <span class="badge">Closed</span>}
      </h1>
      <p class="about">
        <Text
          text={`${address.caller} with ${address.agent}${where} · ${counted(earlier + tasks.length + later, 'task')}`}
        />
      </p>
    </header>
  );
}

export function Conversation({ place }: { place: Place }) {
  const { caller = OWNER, agent = '', context = '' } = place;
  const address = { caller, agent, context };
  const [earlier, setEarlier] = useState<number>();
  const { value, error } = useAnswer<ConversationView>(
    withQuery('conversation', { ...address, earlier: earlier?.toString() }),
  );
  const conversation = useLatest(value);
  const openOnArrival = useRef<string>(undefined);
  if (conversation) openOnArrival.current ??= conversation.open?.id ?? '';
  // Once its start is fixed, no task leaves the top of the page when another comes.
  useEffect(() => setEarlier((fixed) => fixed ?? value?.earlier), [value]);

  if (!conversation) {
    const missing = { message: `${caller} has no conversation “${context}” with ${agent}.` };
    return (
      <div class="sheet narrow">
        <h1>Conversation</h1>
        {error ? (
          <Problem error={error.code === 'CONTEXT_NOT_FOUND' ? missing : error} />
        ) : (
          <p class="empty">Loading…</p>
        )}
      </div>
    );
  }
  const { tasks, later, open, closed } = conversation;
  const showEarlier = (): void => {
    const rest = Math.max(0, conversation.earlier - TASKS_PER_STEP);
    if (rest === 0) focusTitle();
    setEarlier(rest);
  };
  return (
    <div class="conversation">
      <Header address={address} conversation={conversation} />
      <div class="from-end">
        <div class="thread">
          {conversation.earlier > 0 && (
            <Button onPress={showEarlier}>Show earlier ({counted(conversation.earlier, 'task')})</Button>
          )}
          {tasks.length === 0 && <p class="empty">Its tasks have been pruned.</p>}
          <ol aria-label="Conversation">
            {tasks.map(({ id, version }, at) => (
              <ExchangeItem
                key={id}
                id={id}
                version={version}
                position={conversation.earlier + at + 1}
                caller={caller}
                isOpen={id === open?.id}
                wasOpenOnArrival={id === openOnArrival.current}
              />
            ))}
          </ol>
          {later > 0 && (
            <a href={linkTo({ view: 'tasks', ...address, state: 'submitted' })}>
              {counted(later, 'more task')} in the queue
            </a>
          )}
          <LoadProblem error={error} />
          {closed ? <Closed address={address} /> : <ReplyBox address={address} open={open} />}
        </div>
      </div>
    </div>
  );
}
