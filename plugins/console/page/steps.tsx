import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import {
  type ApprovalStep,
  ITEMS_PER_PAGE,
  type Page,
  STATE_LABELS,
  type Step,
  type StepReply,
  type TaskView,
  type Work,
} from '../api/index.js';
import { Blocks } from './blocks.js';
import { Folded, Pager, Time } from './controls.js';
import { taskPath, withQuery } from './state/client.js';
import { useAnswer } from './state/polling.js';
import { Code, Problem, Text } from './text.js';
import { LAPSED, number, repliedBy } from './wording.js';

/** Words, and the class that gives them their colour. */
type Label = [words: string, tone: string];

const WORK_LABELS: Record<Work['state'], Label> = {
  running: ['Running', 'running'],
  completed: ['Completed', 'completed'],
  failed: ['Failed', 'failed'],
  waiting: ['Waits for approval', 'input_required'],
  denied: ['Denied, not run', 'declined'],
  unapproved: ['Never approved', ''],
  lapsed: ['Not run', 'input_required'],
  unknown: ['End not reported', ''],
};

const APPROVAL_LABELS: Record<ApprovalStep['state'], Label> = {
  pending: ['Asked for approval', 'input_required'],
  granted: ['Approved', 'completed'],
  lapsed: ['Approved', 'input_required'],
  refused: ['Denied', 'declined'],
  expired: ['The request for approval expired', ''],
  withdrawn: ['The request for approval closed without a decision', ''],
};

const STEERING_LABELS: Record<Extract<Step, { kind: 'steering' }>['state'], Label> = {
  waiting: ['Waits for the agent', 'input_required'],
  offered: ['On its way', 'running'],
  delivered: ['Delivered', 'completed'],
  dropped: ['Did not reach the agent', 'failed'],
  unconfirmed: ['May not have reached the agent', 'input_required'],
};

const PLAN_LABELS = { pending: 'To do', running: 'Begun', completed: 'Done' };

const Tag = ({ label: [words, tone] }: { label: Label }) => <span class={`badge ${tone}`}>{words}</span>;

const Said = ({ text }: { text: string }) => (text ? <Blocks blocks={[{ kind: 'text', text }]} /> : null);

/** For words that may quote a command, so that every character of them is shown. */
function Exact({ text }: { text: string }) {
  return (
    <p class="prose">
      <Text text={text} exact />
    </p>
  );
}

interface ItemProps {
  time: string | undefined;
  tone?: string;
  /** The console's own words, which an agent's cannot pose as. */
  title?: ComponentChildren;
  children?: ComponentChildren;
}

function Item({ time, tone = '', title, children }: ItemProps) {
  return (
    <li class="step">
      <span class={`dot ${tone}`} />
      <div class="step-body">
        {title && <p class="step-title">{title}</p>}
        {children}
      </div>
      {time && <Time time={time} />}
    </li>
  );
}

function nameOf(work: Work): string {
  if (work.kind !== 'command') return work.kind === 'fileChange' ? 'File change' : 'Tool call';
  if (work.purpose === 'check') return `Check, round ${work.round}`;
  return work.purpose === 'setup' ? 'Setup' : 'Command';
}

function subjectOf(work: Work): string {
  if (work.kind === 'command') return work.command;
  return work.kind === 'fileChange' ? work.paths.join('\n') : work.name;
}

function WorkItem({ work, time }: { work: Work; time?: string }) {
  const label = WORK_LABELS[work.state];
  const { exitCode, output } = work.kind === 'command' ? work : {};
  const subject = subjectOf(work);
  const title = (
    <>
      <b>{nameOf(work)}</b> <Tag label={label} />{' '}
      {exitCode !== undefined && <span class="about">exit status {exitCode}</span>}
    </>
  );
  return (
    <Item time={time} tone={label[1]} title={title}>
      {subject && <Code text={subject} />}
      {output && <Folded title="Output">{() => <Code text={output} />}</Folded>}
    </Item>
  );
}

function Replies({ replies }: { replies: StepReply[] }) {
  return (
    <>
      {replies.map(({ sender, time, text }) => (
        <div class="step-reply">
          <p class="about">
            {repliedBy(sender)} <Time time={time} />
          </p>
          {sender !== 'expiry' && <Said text={text} />}
        </div>
      ))}
    </>
  );
}

/** A rule decides at once, and a second time beside the step's own would say nothing. */
const isAtOnce = (decidedAt: string, askedAt = ''): boolean =>
  Date.parse(decidedAt) - Date.parse(askedAt) < 1000;

function ApprovalItem({ approval, time }: { approval: ApprovalStep; time?: string }) {
  const { state, summary, hasWork, decider, decidedAt, replies } = approval;
  const [words, tone] = APPROVAL_LABELS[state];
  const title = (
    <>
      <b>
        <Text text={decider ? `${words} by ${decider}` : words} exact />
      </b>{' '}
      {decidedAt && !isAtOnce(decidedAt, time) && (
        <span class="about">
          at <Time time={decidedAt} />
        </span>
      )}
    </>
  );
  const asked = () => <Exact text={summary} />;
  return (
    <Item time={time} tone={tone} title={title}>
      {state === 'lapsed' && <p>{LAPSED}</p>}
      {hasWork || state === 'pending' ? <Folded title="What was asked">{asked}</Folded> : asked()}
      <Replies replies={replies.filter(({ text, sender }) => text && sender !== 'expiry')} />
    </Item>
  );
}

function StepItem({ step, isLive }: { step: Step; isLive: boolean }) {
  const { time } = step;
  switch (step.kind) {
    case 'command':
    case 'fileChange':
    case 'toolCall':
      return (
        <WorkItem
          work={step.state === 'running' && !isLive ? { ...step, state: 'unknown' } : step}
          time={time}
        />
      );
    case 'approval':
      return <ApprovalItem approval={step} time={time} />;
    case 'question':
      // The card of the open request has its words.
      if (step.isOpen) return <Item time={time} tone="input_required" title={<b>Waits for an answer</b>} />;
      return (
        <Item time={time} title={<b>The agent asked</b>}>
          <Exact text={step.text} />
          <Replies replies={step.replies} />
          {step.replies.length === 0 && <p class="about">It closed without an answer.</p>}
        </Item>
      );
    case 'plan':
      return (
        <Item time={time} title={<b>Plan</b>}>
          <ol class="plan">
            {step.steps.map(({ text, state }) => (
              <li>
                <Tag label={[PLAN_LABELS[state], state]} />
                <Said text={text} />
              </li>
            ))}
          </ol>
        </Item>
      );
    case 'steering': {
      const title = (
        <>
          <b>Steering message{step.sender === 'operator' && ' of the operator'}</b>{' '}
          <Tag label={STEERING_LABELS[step.state]} />
        </>
      );
      return (
        <Item time={time} title={title}>
          <div class="step-reply">
            <Said text={step.text} />
          </div>
        </Item>
      );
    }
    case 'state': {
      const words = step.state === 'working' ? 'Began work' : STATE_LABELS[step.state];
      return (
        <Item time={time} tone={step.state} title={<b>{words}</b>}>
          <Said text={step.text} />
        </Item>
      );
    }
    case 'progress':
      return (
        <Item time={time}>
          <Exact text={step.text} />
        </Item>
      );
    case 'parked':
      return (
        <Item
          time={time}
          tone="input_required"
          title={
            <b>
              Parked until <Time time={step.until} />
            </b>
          }
        >
          <p>The agent reached a limit of its provider.</p>
        </Item>
      );
    case 'restart':
      return (
        <Item
          time={time}
          tone="input_required"
          title={<b>Taken up after a restart, or by another router</b>}
        />
      );
    case 'cancelRequest':
      return <Item time={time} title={<b>Asked to cancel</b>} />;
  }
}

/**
 * The newest page comes with the feed. An earlier one is polled for as long as its steps can change.
 * Nothing is said to run unless the feed `isLive`.
 */
export function Timeline({ task: { head, timeline: newest }, isLive }: { task: TaskView; isLive: boolean }) {
  const [before, setBefore] = useState<number>();
  const path = before ? withQuery(taskPath(head.id, 'timeline'), { before: String(before) }) : undefined;
  const earlier = useAnswer<Page<Step>>(path, { repeat: !head.ended });
  const total = newest.from + newest.items.length;
  const end = before ?? total;
  const from = Math.max(0, end - ITEMS_PER_PAGE);
  const later = end + ITEMS_PER_PAGE;
  return (
    <>
      {newest.from > 0 && (
        <Pager
          label={`${number(from + 1)}–${number(end)} of ${number(total)}`}
          back={['Earlier', from > 0 && (() => setBefore(from))]}
          on={['Later', end < total && (() => setBefore(later < total ? later : undefined))]}
        />
      )}
      <Problem error={earlier.error} />
      <ol class="steps">
        {(path ? earlier.value : newest)?.items.map((step, at) => (
          <StepItem key={from + at} step={step} isLive={isLive} />
        ))}
      </ol>
    </>
  );
}
