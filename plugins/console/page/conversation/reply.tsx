import { useState } from 'preact/hooks';
import { type OpenTask, OWNER, type Replied } from '../../api/index.js';
import { post } from '../state/client.js';
import { useDraft } from '../state/drafts.js';
import { linkTo } from '../state/place.js';
import { Text } from '../text.js';
import { Composer, type Content, DirectReply, EMPTY_MESSAGE, useOffer } from './composer.js';

export interface Address {
  caller: string;
  agent: string;
  context: string;
}

const useReplyDraft = ({ caller, agent, context }: Address) =>
  useDraft(`reply:${JSON.stringify([caller, agent, context])}`, EMPTY_MESSAGE);

const EFFECTS: Record<OpenTask['stage'], string> = {
  queued: 'Steers the queued task: the agent gets it when that task begins.',
  parked: 'Steers the parked task, which then tries again at once.',
  working: 'Steers the working task: the agent gets it as it works, or else as a further turn.',
  asking: 'The agent waits for your answer above. A reply here is never taken for that answer.',
};

function effectOf(open: OpenTask | undefined, model: string): string {
  if (!open) return 'Starts the next task of this conversation.';
  return model && open.stage !== 'asking'
    ? 'Starts a new task after the open one, since a task cannot change its model.'
    : EFFECTS[open.stage];
}

function outcomeOf(as: 'steering' | 'task' | 'repeat', wasToSteer: boolean): string {
  if (as === 'repeat') return 'The router had this message already, so nothing ran again.';
  if (as === 'steering') return 'Your message has joined the open task, to steer it.';
  return wasToSteer
    ? 'The task could no longer be steered, so your message is the next task.'
    : 'Your message is the next task.';
}

export function ReplyBox({ address, open }: { address: Address; open: OpenTask | undefined }) {
  const { caller, agent, context: contextId } = address;
  const draft = useReplyDraft(address);
  const [last, setLast] = useState<{ sent: Replied; wasToSteer: boolean }>();
  const { model, text } = draft.fields;
  const taskId = model ? undefined : open?.id;
  const send = async (content: Content): Promise<void> => {
    setLast(undefined);
    const sent = await post<Replied>('replies', { ...content, caller, agent, contextId, taskId });
    setLast({ sent, wasToSteer: taskId !== undefined });
  };
  return (
    <>
      {last && 'reply' in last.sent && <DirectReply blocks={last.sent.reply} />}
      <p class="about receipt" role="status">
        {last && 'as' in last.sent && !text && outcomeOf(last.sent.as, last.wasToSteer)}
      </p>
      {caller !== OWNER && (
        <p class="about">
          <Text
            text={`This is ${caller}’s conversation. Your reply is marked as the operator’s. ${caller} can read it, and its work counts as theirs.`}
            exact
          />
        </p>
      )}
      <Composer
        draft={draft}
        offer={useOffer(agent)}
        label="Reply"
        rows={3}
        action={taskId && open?.stage !== 'asking' ? 'Steer' : 'Send'}
        effect={effectOf(open, model)}
        send={send}
      />
    </>
  );
}

/** In place of the reply box. A draft that can no longer be sent stays in sight, to be copied. */
export function Closed({ address }: { address: Address }) {
  const { agent } = address;
  const { text } = useReplyDraft(address).fields;
  return (
    <section class="card" aria-label="No reply">
      <p>This conversation is closed, and takes no more messages.</p>
      {text && (
        <label>
          Your reply, which was not sent
          <textarea readOnly rows={3} value={text} />
        </label>
      )}
      <p>
        <a href={linkTo({ view: 'send', agent })}>Start a new conversation</a>. The agent will not know what
        was said in this one.
      </p>
    </section>
  );
}
