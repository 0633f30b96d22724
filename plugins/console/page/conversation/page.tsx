import { useEffect, useState } from 'preact/hooks';
import { type ConversationView, TASKS_PER_STEP } from '../../api/conversation.js';
import { Button, useFocus } from '../controls.js';
import { OpenRequest } from '../request.js';
import { withQuery } from '../state/client.js';
import type { Place } from '../state/place.js';
import { useAnswer } from '../state/polling.js';
import { Problem, Text } from '../text.js';
import { ExchangeItem } from './exchange.js';
import { useLatest } from './latest.js';
import { type Address, NoReply, ReplyBox } from './reply.js';
import { counted, placeOf } from './wording.js';

function Header({ address, conversation }: { address: Address; conversation: ConversationView }) {
  const { label, tasks, earlier, closed, repository, base } = conversation;
  const where = (repository ?? base) ? ` in ${placeOf(conversation)}` : '';
  return (
    <header>
      <h1 id="task-title" ref={useFocus<HTMLHeadingElement>()} tabIndex={-1}>
        <Text text={label} exact /> {closed && <span class="badge">Closed</span>}
      </h1>
      <p class="about">
        <Text text={`${address.caller} with ${address.agent}${where} · ${counted(earlier + tasks.length, 'task')}`} />
      </p>
    </header>
  );
}

export function Conversation({ place }: { place: Place }) {
  const { caller = 'default', agent = '', context = '' } = place;
  const address = { caller, agent, context };
  const [earlier, setEarlier] = useState<number>();
  const { value, error } = useAnswer<ConversationView>(
    withQuery('conversation', { ...address, earlier: earlier?.toString() }),
  );
  const conversation = useLatest(value);
  // Once its start is fixed, no task leaves the top of the page when another comes.
  useEffect(() => setEarlier((fixed) => fixed ?? value?.earlier), [value]);

  if (!conversation) {
    const missing = { message: `${caller} has no conversation “${context}” with ${agent}.` };
    return (
      <div class="sheet narrow">
        <h1>Conversation</h1>
        {error ? <Problem error={error.code === 'CONTEXT_NOT_FOUND' ? missing : error} /> : <p class="empty">Loading…</p>}
      </div>
    );
  }
  const { tasks, open, own, closed } = conversation;
  const showEarlier = (): void => setEarlier(Math.max(0, conversation.earlier - 2 * TASKS_PER_STEP));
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
            {tasks.map(({ id, version }) => (
              <ExchangeItem key={id} id={id} version={version} caller={caller} isOpen={id === open?.id} />
            ))}
          </ol>
          <OpenRequest taskId={open?.id ?? ''} request={open?.request} />
          <Problem error={error} />
          {own && !closed ? <ReplyBox address={address} open={open} /> : <NoReply address={address} closed={closed} />}
        </div>
      </div>
    </div>
  );
}
