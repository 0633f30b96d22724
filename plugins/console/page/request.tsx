import { useState } from 'preact/hooks';
import type { Approval, Block, Question, QuestionField, Reply, Request } from '../api/index.js';
import { Blocks } from './blocks.js';
import { Button, focusTitle, submitOnControlEnter, useFocus } from './controls.js';
import { Diff } from './diff/diff.js';
import { post, taskPath, UNREACHABLE } from './state/client.js';
import { type Draft, useDraft } from './state/drafts.js';
import { useAction } from './state/polling.js';
import { Code, Facts, Problem, Text } from './text.js';

const TITLES = new Map([
  ['command', 'Run this command? It may reach past the sandbox.'],
  ['file_change', 'Change these files?'],
  ['permissions', 'Grant further permissions?'],
  ['mcp_tool', 'Allow this MCP request?'],
]);

type Typed = Draft<Record<string, string>>;

interface FormProps {
  draft: Typed;
  send: ((reply: Reply) => void) | false;
}

/** Nothing that is to be approved is paged or folded away. */
function ApprovalForm({ approval, words, draft, send }: FormProps & { approval: Approval; words: Block[] }) {
  const { code, command, changes, facts, isLapsed } = approval;
  const { reason = '' } = draft.fields;
  const decide = (decision: 'approve' | 'deny') => send && (() => send({ decision, code, reason }));
  return (
    <>
      {command ? (
        <Code text={command} />
      ) : (
        changes.length === 0 && words.map(({ text }) => <Code text={text} />)
      )}
      {changes.map(({ title, diff, sign }) => (
        <>
          <Code text={title} />
          <Diff text={diff} sign={sign} path={title} isWhole />
        </>
      ))}
      <Facts facts={facts} />
      {isLapsed && (
        <p class="lapse" role="status">
          <b>Approving runs nothing.</b> The agent that asked has ended since. It is told of your decision,
          and asks again if it still needs this.
        </p>
      )}
      <div class="actions">
        <input
          aria-label="Words for the agent"
          placeholder="Words for the agent (optional)"
          value={reason}
          onInput={(event) => draft.edit({ reason: event.currentTarget.value })}
        />
        <div class="actions">
          <Button weighty onPress={decide('deny')}>
            Deny
          </Button>
          <Button weighty look={isLapsed ? undefined : 'primary'} onPress={decide('approve')}>
            {isLapsed ? 'Approve anyway' : 'Approve'}
          </Button>
        </div>
      </div>
    </>
  );
}

function Field({ field, value, set }: { field: QuestionField; value: string; set: (value: string) => void }) {
  return (
    <div class="field">
      <label>
        <span>
          <Text text={field.question} />
        </span>
        <input
          required
          {...(field.isSecret ? { type: 'password' } : { type: 'text' })}
          autocomplete="off"
          value={value}
          onInput={(event) => set(event.currentTarget.value)}
        />
      </label>
      {field.options.map(({ label, description = '' }) => (
        <p class="option">
          <Button onPress={() => set(label)}>
            <Text text={label} />
          </Button>
          <span>
            <Text text={description} />
          </span>
        </p>
      ))}
    </div>
  );
}

function QuestionForm({ question: { fields }, draft, send }: FormProps & { question: Question }) {
  // A draft is on disk, so a secret stays out of it. Both go by a field's place, since its id may be any text.
  const [secrets, setSecrets] = useState<Record<string, string>>({});
  const typed = { ...draft.fields, ...secrets };
  const { text = '' } = draft.fields;
  const answers = Object.fromEntries(fields.map(({ id }, at) => [id, typed[at] ?? '']));
  return (
    <form
      onKeyDown={submitOnControlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (send) send(fields.length > 0 ? { answers } : { text });
      }}
    >
      {fields.map((field, at) => (
        <Field
          field={field}
          value={typed[at] ?? ''}
          set={(value) =>
            field.isSecret ? setSecrets({ ...secrets, [at]: value }) : draft.edit({ [at]: value })
          }
        />
      ))}
      {fields.length === 0 && (
        <label>
          Your answer
          <textarea
            required
            rows={3}
            value={text}
            onInput={(event) => draft.edit({ text: event.currentTarget.value })}
          />
        </label>
      )}
      <div class="actions">
        <button class="primary" aria-disabled={!send}>
          Answer
        </button>
      </div>
    </form>
  );
}

function RequestCard({ request, focus, ...form }: FormProps & { request: Request; focus: boolean }) {
  const heading = useFocus<HTMLHeadingElement>(focus);
  const { caller, blocks } = request;
  const words = blocks.filter(({ kind }) => kind !== 'code');
  return (
    <section class="request" aria-label="Request">
      <div class="asker">
        <h3 ref={heading} tabIndex={-1}>
          {request.type === 'approval' ? (TITLES.get(request.kind) ?? 'Allow this?') : 'The agent asks'}
        </h3>
        {caller !== undefined && (
          <p>
            Caller{' '}
            <b>
              <Text text={caller} exact />
            </b>
          </p>
        )}
      </div>
      {request.type === 'approval' ? (
        <ApprovalForm approval={request} words={words} {...form} />
      ) : (
        <>
          {blocks.length > 0 && <Blocks blocks={words.length > 0 ? words : blocks} />}
          <QuestionForm question={request} {...form} />
        </>
      )}
    </section>
  );
}

function nameOf(reply: Reply): string {
  if (!('decision' in reply)) return 'answer';
  return reply.decision === 'approve' ? 'approval' : 'denial';
}

/**
 * Only the request that was open when the operator came to the task is shown unasked. Any other could appear under a
 * click that was meant for something else. Keep it on the page while no request is open: a refusal outlasts its card.
 */
export function OpenRequest({ taskId, request }: { taskId: string; request: Request | undefined }) {
  const [shown, show] = useState({ id: request?.inReplyTo, asked: false });
  const [sent, setSent] = useState<{ inReplyTo: string | undefined; name: string }>();
  const { busy, error, run } = useAction();
  const draft: Typed = useDraft(`answer:${shown.id ?? ''}`, {});
  const send = (reply: Reply): void => {
    focusTitle({ preventScroll: true });
    setSent({ inReplyTo: shown.id, name: nameOf(reply) });
    run(() => post(taskPath(taskId, 'answer'), { inReplyTo: shown.id, reply }).then(draft.clear));
  };
  const isShown = request !== undefined && request.inReplyTo === shown.id;
  const unsent = isShown ? '' : Object.values(draft.fields).join('\n').trim();
  return (
    <>
      {isShown && (
        <RequestCard
          key={shown.id}
          request={request}
          focus={shown.asked}
          draft={draft}
          send={!busy && send}
        />
      )}
      {error && sent && sent.inReplyTo === shown.id && (
        <div class="refused-reply">
          <Problem
            error={{
              message: `Your ${sent.name} ${error.code === UNREACHABLE ? 'may not have arrived' : 'was not taken'}. ${error.message}`,
            }}
          />
          {unsent && <Code text={unsent} />}
        </div>
      )}
      {request && !isShown && (
        <section class="request new" role="status">
          <h3>The task has a new request.</h3>
          <Button look="primary" onPress={() => show({ id: request.inReplyTo, asked: true })}>
            Show the request
          </Button>
        </section>
      )}
    </>
  );
}
