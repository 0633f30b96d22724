import { useState } from 'preact/hooks';
import { type Block, type Destination, OWNER, type Sent } from '../api/index.js';
import {
  Choice,
  Composer,
  type Content,
  DirectReply,
  EMPTY_MESSAGE,
  useOffer,
} from './conversation/composer.js';
import { Select } from './select.js';
import { post, withQuery } from './state/client.js';
import { useDraft } from './state/drafts.js';
import { go, linkTo, type Place } from './state/place.js';
import { type Loaded, useAnswer } from './state/polling.js';
import { Text } from './text.js';
import { counted, placeOf } from './wording.js';

interface EffectProps {
  agent: string;
  name: string;
  destination: Loaded<Destination>;
  hasWorktrees: boolean;
}

function whileOpen({ asks, isBusy }: NonNullable<Destination['joins']>): string {
  if (asks) return ' The agent has asked something there, which you have to answer first.';
  return isBusy
    ? ' The message will wait for the task that is open. To steer that task, reply in the conversation.'
    : '';
}

/** Which conversation the message will be part of. */
function Effect({ agent, name, destination: { value, error }, hasWorktrees }: EffectProps) {
  if (!name) return <>Starts a new conversation, as the caller “{OWNER}”.</>;
  if (!value) return <Text text={error?.message ?? `Looking for “${name}”…`} />;
  const { joins, others } = value;
  const link = (caller: string, context: string, text: string) => (
    <a href={linkTo({ view: 'conversation', caller, agent, context })}>
      <Text text={text} exact />
    </a>
  );
  const yours = joins && link(OWNER, joins.contextId, `“${name}”`);
  if (joins?.closed)
    return <>Your conversation {yours} is closed, and takes no message. Choose another name.</>;
  return (
    <>
      {joins ? (
        <>
          Joins your conversation {yours}, which has {counted(joins.tasks, 'task')}.
          {hasWorktrees && joins.tasks > 0 && <Text text={` It stays in ${placeOf(joins)}.`} />}
          {whileOpen(joins)}
        </>
      ) : (
        <Text text={`Starts a new conversation “${name}”, as the caller “${OWNER}”.`} exact />
      )}
      {others.map(({ caller, contextId }, at) => [
        at === 0 ? ' It does not join ' : ' or ',
        link(caller, contextId, `${caller}’s conversation`),
      ])}
      {others.length > 0 && ' of that name.'}
    </>
  );
}

export function Send({ place, agents }: { place: Place; agents: string[] }) {
  const draft = useDraft(`send:${linkTo(place)}`, {
    ...EMPTY_MESSAGE,
    agent: place.agent ?? agents[0] ?? '',
    context: place.context ?? '',
    repository: '',
    base: '',
  });
  const { fields, edit } = draft;
  const { agent, repository, base } = fields;
  const name = fields.context.trim();
  const offer = useOffer(agent);
  const destination = useAnswer<Destination>(
    name ? withQuery('destination', { agent, context: name }) : undefined,
  );
  const joins = destination.value?.joins;
  const [reply, setReply] = useState<Block[]>();

  const send = async (content: Content): Promise<void> => {
    // A context keeps its first pick. The same pick is sent again, since this draft may be what made it.
    const isOverruled =
      joins && ((joins.repository ?? '') !== repository || (joins.base ?? '') !== base.trim());
    const pick = isOverruled ? {} : { repository, base };
    const sent = await post<Sent>('messages', { ...content, ...pick, agent, contextId: name });
    if ('taskId' in sent) go({ view: 'tasks', task: sent.taskId });
    else setReply(sent.reply);
  };
  const hasWorktrees = offer?.repositories !== undefined;
  return (
    <div class="sheet narrow">
      <h1>Send a message</h1>
      <Composer
        // A draft that is typed for the first agent must not go to another when the config's order changes.
        draft={{ ...draft, edit: (changed) => edit({ agent, ...changed }) }}
        offer={offer}
        label="Message"
        rows={8}
        takesFocus
        action="Send"
        effect={<Effect agent={agent} name={name} destination={destination} hasWorktrees={hasWorktrees} />}
        send={send}
      >
        <div class="actions">
          <label>
            Agent
            <Select
              options={agents}
              value={agent}
              onChange={(chosen) => edit({ agent: chosen, repository: '', base: '', model: '' })}
            />
          </label>
          <label>
            Context
            <input
              placeholder="A new one"
              value={fields.context}
              onInput={(event) => edit({ context: event.currentTarget.value })}
            />
          </label>
        </div>
        {!joins && (hasWorktrees || repository || base) && (
          <div class="actions">
            <Choice
              label="Repository"
              usual="The agent’s own workspace"
              offered={offer?.repositories ?? []}
              value={repository}
              onChange={(chosen) => edit({ repository: chosen })}
            />
            <label>
              Base
              <input
                placeholder="A branch, tag or commit"
                value={base}
                onInput={(event) => edit({ base: event.currentTarget.value })}
              />
            </label>
          </div>
        )}
      </Composer>
      {reply && <DirectReply blocks={reply} />}
    </div>
  );
}
