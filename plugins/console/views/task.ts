import {
  type Artifact,
  isTerminal,
  type Message,
  outcomeOf,
  stateName,
  type Task,
  type TaskStatus,
  textOf,
  usageOf,
} from '../../../core/index.js';
import type { ArtifactView, Head, Said, State, Step } from '../api.js';
import { blocksOf } from './blocks.js';
import { requestOf } from './requests.js';

const TITLE_CHARACTERS = 160;

export const stateOf = ({ state }: TaskStatus): State => stateName(state) as State;

export function titleOf(firstWords: string): string {
  const text = firstWords.trim();
  const start = text.slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\r?\n/g, ' ');
  return text.length > TITLE_CHARACTERS ? `${start}…` : start;
}

export function headOf({ id, contextId, status, metadata }: Task): Head {
  return {
    id,
    contextId,
    agent: String(metadata.agent),
    state: stateOf(status),
    ended: isTerminal(status.state),
    isUnknown: outcomeOf({ status, metadata }).isUnknown,
    note: textOf(status.message?.parts),
    request: requestOf(status),
    usage: usageOf({ metadata }),
    metadata,
  };
}

export function stepOf(status: TaskStatus): Step {
  return { state: stateOf(status), time: status.timestamp, text: textOf(status.message?.parts) };
}

export function saidOf({ role, parts }: Message): Said {
  return { fromAgent: role === 'ROLE_AGENT', blocks: blocksOf(parts) };
}

export function artifactOf({ artifactId, name, parts }: Artifact): ArtifactView {
  return { id: artifactId, name, blocks: blocksOf(parts) };
}
