import { deciderOf, type Step as LoggedStep } from '../../../adapters/kits/agent/index.js';
import {
  type Artifact,
  isTerminal,
  type Message,
  outcomeOf,
  type Task,
  type TaskState,
  textOf,
  usageOf,
} from '../../../core/index.js';
import type { ArtifactView, Head, Said, State, Step } from '../api/index.js';
import { blocksOf } from './blocks.js';
import { resumeAtOf, stringOf, timeOf, workspaceOf } from './metadata.js';
import { requestOf } from './requests.js';

const TITLE_CHARACTERS = 160;

export const STATES: Record<TaskState, State> = {
  TASK_STATE_SUBMITTED: 'submitted',
  TASK_STATE_WORKING: 'working',
  TASK_STATE_INPUT_REQUIRED: 'input_required',
  TASK_STATE_AUTH_REQUIRED: 'auth_required',
  TASK_STATE_COMPLETED: 'completed',
  TASK_STATE_FAILED: 'failed',
  TASK_STATE_CANCELED: 'canceled',
  TASK_STATE_REJECTED: 'rejected',
};

export function titleOf(firstWords: string): string {
  const text = firstWords.trim();
  const start = text.slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\r?\n/g, ' ');
  return text.length > TITLE_CHARACTERS ? `${start}…` : start;
}

export function headOf(task: Task, asking?: Parameters<typeof requestOf>[1]): Head {
  const { id, contextId, status, metadata } = task;
  return {
    id,
    contextId,
    agent: String(metadata.agent),
    state: STATES[status.state],
    createdAt: timeOf(metadata.createdAt),
    resumeAt: resumeAtOf(task),
    ...workspaceOf(task),
    branch: stringOf(metadata.branch),
    model: stringOf(metadata.model),
    ended: isTerminal(status.state),
    isUnknown: outcomeOf({ status, metadata }).isUnknown,
    note: textOf(status.message?.parts),
    request: requestOf(status, asking),
    usage: usageOf({ metadata }),
    metadata,
  };
}

export function stepOf(step: LoggedStep): Step {
  if (step.kind === 'approval') return { ...step, decider: deciderOf(step) };
  if (step.kind !== 'state') return step;
  // The head has the last words.
  return { ...step, state: STATES[step.state], text: isTerminal(step.state) ? '' : step.text };
}

export function saidOf({ role, parts }: Message): Said {
  return { fromAgent: role === 'ROLE_AGENT', blocks: blocksOf(parts) };
}

export function artifactOf({ artifactId, name, parts }: Artifact): ArtifactView {
  return { id: artifactId, name, blocks: blocksOf(parts) };
}
