import type { Step, Work, WorkState } from '../../adapters/kits/agent/index.js';
import { deciderOf } from '../../adapters/kits/agent/timeline/replies.js';
import { workOf } from '../../adapters/kits/agent/timeline/work.js';
import type { Activity } from '../../core/index.js';

const WORK_STATES: Record<WorkState, string> = {
  running: 'running',
  completed: 'completed',
  failed: 'failed',
  waiting: 'waits for approval',
  denied: 'denied',
  unapproved: 'not approved',
  lapsed: 'not run',
  unknown: 'unfinished',
};

const oneLine = (text: string): string =>
  text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ⏎ ');

const toSeconds = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

/** The verdict stands before the agent's words, so that those cannot pose as one. */
function describeWork(work: Work): string {
  const state = WORK_STATES[work.state];
  if (work.kind === 'fileChange') return `${state}: change ${work.paths.join(', ')}`;
  if (work.kind === 'toolCall') return `${state}: tool ${work.name}`;
  const verdict = work.exitCode === undefined ? state : `exit status ${work.exitCode}`;
  return `${work.purpose ? `${work.purpose}, ` : ''}${verdict}: ${work.command}`;
}

function describeStep(step: Step, isLive: boolean): string | undefined {
  const at = (time = step.time): string => (time === undefined ? '' : `${toSeconds(time)} `);
  switch (step.kind) {
    case 'command':
    case 'fileChange':
    case 'toolCall':
      return describeWork(step.state === 'running' && !isLive ? { ...step, state: 'unknown' } : step);
    case 'approval': {
      const decider = deciderOf(step);
      const by = decider === undefined ? '' : ` by ${decider}`;
      const verdict =
        step.state === 'lapsed'
          ? `granted${by}, but not carried out, since the agent had ended`
          : step.state + by;
      return `${at(step.decidedAt)}approval ${verdict}: ${step.summary}`;
    }
    case 'steering':
      return `${at()}steering message ${step.sender === 'operator' ? 'of the operator ' : ''}${step.state}: ${step.text}`;
    case 'parked':
      return `${at()}parked until ${toSeconds(step.until)}`;
    case 'restart':
      return `${at()}taken up after a restart, or by another router`;
    case 'cancelRequest':
      return 'asked to cancel';
    default:
      return undefined;
  }
}

/** A line for each step, but for plans and what a task's messages and status say. `isLive`: its router runs. */
export function describeSteps(steps: Step[], isLive: boolean): string[] {
  return steps.flatMap((step) => describeStep(step, isLive) ?? []).map(oneLine);
}

/** The line that a live view adds, if any. A status message has told of the start, and a question of an approval. */
export function describeEnd(activity: Activity): string | undefined {
  const { kind } = activity;
  if (kind !== 'command' && kind !== 'fileChange' && kind !== 'toolCall') return undefined;
  const isNews = activity.state !== 'running' && (kind === 'command' || activity.state !== 'completed');
  return isNews ? oneLine(describeWork(workOf(activity))) : undefined;
}
