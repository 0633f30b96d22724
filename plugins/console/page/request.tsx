import { useState } from 'preact/hooks';
import type { Approval, Block, Question, Reply, Request } from '../api/index.js';
import { post, taskPath } from './state/client.js';
import { Button, sendOnControlEnter, useFocus } from './controls.js';
import { useAction } from './state/polling.js';
import { Blocks, Code, Diff, Facts, Problem, Text } from './text.js';

const TITLES = new Map([
  ['command', 'Run this command? It may reach past the sandbox.'],
  ['file_change', 'Change these files?'],
  ['permissions', 'Grant further permissions?'],
  ['mcp_tool', 'Allow this MCP request?'],
]);

type Send = ((reply: Reply) => void) | false;

/** Nothing that is to be approved is paged or folded away. */
function ApprovalForm({ approval, words, send }: { approval: Approval; words: Block[]; send: Send }) {
  const { code, command, changes, facts } = approval;
  const [reason, setReason] = useState('');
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
          <Diff text={diff} sign={sign} />
        </>
      ))}
      <Facts facts={facts} />
      <div class="actions">
        <input
          aria-label="Words for the agent"
          placeholder="Words for the agent (optional)"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <Button weighty onPress={decide('deny')}>
          Deny
        </Button>
        <Button weighty look="primary" onPress={decide('approve')}>
          Approve
        </Button>
      </div>
    </>
  );
}

function QuestionForm({ question: { fields }, send }: { question: Question; send: Send }) {
  const [text, setText] = useState('');
  const [answers, setAnswers] = useState(new Map<string, string>());
  const set = (id: string, value: string): void => setAnswers((before) => new Map(before).set(id, value));
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (send) send(fields.length > 0 ? { answers: Object.fromEntries(answers) } : { text });
      }}
    >
      {fields.map(({ id, question, options }) => (
        <div key={id} class="actions">
          <label>
            <span>
              <Text text={question} />
            </span>
            <input
              required
              value={answers.get(id) ?? ''}
              onInput={(event) => set(id, event.currentTarget.value)}
            />
          </label>
          {options.map((option) => (
            <Button onPress={() => set(id, option)}>
              <Text text={option} />
            </Button>
          ))}
        </div>
      ))}
      {fields.length === 0 && (
        <label>
          Your answer
          <textarea
            required
            rows={3}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={sendOnControlEnter}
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

function RequestCard({ taskId, request, focus }: { taskId: string; request: Request; focus: boolean }) {
  const { busy, error, run } = useAction();
  const heading = useFocus<HTMLHeadingElement>(focus);
  const { inReplyTo, blocks } = request;
  const send: Send =
    !busy &&
    ((reply) => {
      // The card is about to go, and would take the focus with it.
      document.getElementById('task-title')?.focus({ preventScroll: true });
      run(() => post(taskPath(taskId, 'answer'), { inReplyTo, reply }));
    });
  const words = blocks.filter(({ kind }) => kind !== 'code');
  return (
    <section class="request" aria-label="Request">
      <h3 ref={heading} tabIndex={-1}>
        {request.type === 'approval' ? (TITLES.get(request.kind) ?? 'Allow this?') : 'The agent asks'}
      </h3>
      {request.type === 'approval' ? (
        <ApprovalForm approval={request} words={words} send={send} />
      ) : (
        <>
          <Blocks blocks={words.length > 0 ? words : blocks} />
          <QuestionForm question={request} send={send} />
        </>
      )}
      <Problem error={error} />
    </section>
  );
}

/**
 * Only the request that was open when the operator came to the task is shown unasked. Any other could appear under a
 * click that was meant for something else.
 */
export function OpenRequest({ taskId, request }: { taskId: string; request: Request | undefined }) {
  const [shown, show] = useState({ id: request?.inReplyTo, asked: false });
  if (!request) return null;
  if (request.inReplyTo === shown.id)
    return <RequestCard key={shown.id} taskId={taskId} request={request} focus={shown.asked} />;
  return (
    <section class="request new" role="status">
      <h3>The task has a new request.</h3>
      <Button look="primary" onPress={() => show({ id: request.inReplyTo, asked: true })}>
        Show the request
      </Button>
    </section>
  );
}
