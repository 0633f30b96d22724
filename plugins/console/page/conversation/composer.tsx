import type { ComponentChildren } from 'preact';
import { ALREADY_SENT, type Attachment, type Block, type Offer } from '../../api/index.js';
import { Blocks } from '../blocks.js';
import { Button, submitOnControlEnter, useFocus } from '../controls.js';
import { Select } from '../select.js';
import { Refused, UNREACHABLE, withQuery } from '../state/client.js';
import type { Draft } from '../state/drafts.js';
import { useAction, useAnswer } from '../state/polling.js';
import { Problem } from '../text.js';
import { Attachments, attachmentsOf, releaseAttachments } from './attachments.js';

export const EMPTY_MESSAGE = { text: '', model: '', messageId: '' };

const MAY_HAVE_ARRIVED = 'The message may have arrived.';

export interface Content {
  messageId: string;
  text: string;
  files: Attachment[];
  model: string;
}

export const useOffer = (agent: string): Offer | undefined =>
  useAnswer<Offer>(withQuery('offer', { agent })).value;

interface ChoiceProps {
  label: string;
  /** What choosing nothing means. */
  usual: string;
  offered: string[];
  value: string;
  onChange: (value: string) => void;
}

/** It is left out if there is nothing to choose. */
export function Choice({ label, usual, offered, value, onChange }: ChoiceProps) {
  if (offered.length === 0 && !value) return null;
  return (
    <label>
      {label}
      <Select none={usual} options={offered} value={value} onChange={onChange} />
    </label>
  );
}

export function DirectReply({ blocks }: { blocks: Block[] }) {
  return (
    <section class="card" aria-label="Reply, with no task" aria-live="polite">
      <b>Reply, with no task</b>
      <Blocks blocks={blocks} />
    </section>
  );
}

/** Enter in the field of a context's name would send before the page has said where to. */
function sendOnlyOnControlEnter(event: KeyboardEvent & { currentTarget: HTMLFormElement }): void {
  const { key, target } = event;
  if (key === 'Enter' && target instanceof HTMLInputElement && target.type === 'text') event.preventDefault();
  submitOnControlEnter(event);
}

interface ComposerProps {
  draft: Draft<typeof EMPTY_MESSAGE>;
  offer: Offer | undefined;
  label: string;
  rows: number;
  takesFocus?: boolean;
  /** The name of the button. */
  action: string;
  /** What sending will do. */
  effect: ComponentChildren;
  /** The fields above the text. */
  children?: ComponentChildren;
  send: (content: Content) => Promise<void>;
}

/** A form that sends its draft at most once. */
export function Composer(props: ComposerProps) {
  const { draft, offer, label, rows, takesFocus = false, action, effect, children, send } = props;
  const { fields, edit } = draft;
  const { busy, error, run } = useAction();
  // The id is stored before the message goes, and outlasts edits: a send whose reply was lost may have run.
  const submit = (messageId: string): void =>
    run(async () => {
      if (!fields.text.trim()) throw new Refused('EMPTY', 'Write a message first.');
      edit({ messageId });
      await send({ messageId, text: fields.text, model: fields.model, files: await attachmentsOf(fields) });
      releaseAttachments(fields);
      draft.clear();
    });
  return (
    <form
      class="card composer"
      onKeyDown={sendOnlyOnControlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        submit(fields.messageId || crypto.randomUUID());
      }}
    >
      {children}
      <label>
        {label}
        <textarea
          ref={useFocus<HTMLTextAreaElement>(takesFocus)}
          rows={rows}
          readOnly={busy}
          value={fields.text}
          onInput={(event) => edit({ text: event.currentTarget.value })}
        />
      </label>
      <Attachments draft={draft} mediaTypes={offer?.mediaTypes ?? []} />
      <p class="effect" aria-live="polite">
        {effect}
      </p>
      {!draft.isSaved && (
        <p class="about">This browser does not store the draft, so a reload would lose it.</p>
      )}
      <Problem
        error={error?.code === UNREACHABLE ? { message: `${error.message} ${MAY_HAVE_ARRIVED}` } : error}
      />
      <div class="actions">
        <Choice
          label="Model"
          usual="The agent’s default"
          offered={offer?.models ?? []}
          value={fields.model}
          onChange={(model) => edit({ model })}
        />
        <span class="about">Ctrl-Enter sends</span>
        {error?.code === ALREADY_SENT && (
          <Button weighty onPress={() => submit(crypto.randomUUID())}>
            Send as a new message
          </Button>
        )}
        <button class="primary" aria-disabled={busy}>
          {action}
        </button>
      </div>
    </form>
  );
}
