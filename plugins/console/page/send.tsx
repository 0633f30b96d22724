import { useState } from 'preact/hooks';
import type { Block, Sent } from '../api/index.js';
import { post } from './state/client.js';
import { sendOnControlEnter, useFocus } from './controls.js';
import { go, type Place } from './state/place.js';
import { useAction } from './state/polling.js';
import { Blocks, Problem } from './text.js';

export function Send({ place, agents }: { place: Place; agents: string[] }) {
  const [draft, setDraft] = useState(() => ({
    agent: place.agent ?? agents[0] ?? '',
    contextId: place.context ?? '',
    text: '',
    messageId: crypto.randomUUID(),
  }));
  const [reply, setReply] = useState<Block[]>();
  const { busy, error, run } = useAction();
  // The id changes with the message and only then, so sending the same draft again runs nothing.
  const edit =
    (key: 'agent' | 'contextId' | 'text') =>
    ({ currentTarget: { value } }: { currentTarget: { value: string } }) =>
      setDraft((before) => ({ ...before, [key]: value, messageId: crypto.randomUUID() }));
  const send = async (): Promise<void> => {
    const sent = await post<Sent>('messages', draft);
    if ('taskId' in sent) go({ view: 'tasks', task: sent.taskId });
    else setReply(sent.reply);
  };
  return (
    <div class="sheet narrow">
      <h1>Send a message</h1>
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          run(send);
        }}
      >
        <div class="actions">
          <label>
            Agent
            <select value={draft.agent} onChange={edit('agent')}>
              {agents.map((name) => (
                <option value={name}>{name}</option>
              ))}
            </select>
          </label>
          <label>
            Context
            <input placeholder="A new one" value={draft.contextId} onInput={edit('contextId')} />
          </label>
        </div>
        <label>
          Message
          <textarea
            ref={useFocus<HTMLTextAreaElement>()}
            required
            rows={8}
            value={draft.text}
            onInput={edit('text')}
            onKeyDown={sendOnControlEnter}
          />
        </label>
        <Problem error={error} />
        <div class="actions">
          <span class="about">Ctrl-Enter sends it, as the caller “default”.</span>
          <button class="primary" aria-disabled={busy}>
            Send
          </button>
        </div>
      </form>
      {reply && (
        <section class="card" aria-label="Reply" aria-live="polite">
          <h3>Reply, with no task</h3>
          <Blocks blocks={reply} />
        </section>
      )}
    </div>
  );
}
