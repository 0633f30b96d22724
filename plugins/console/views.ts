import {
  type Artifact,
  isRecord,
  isTerminal,
  type Message,
  stateName,
  type Task,
  type TaskStatus,
  textOf,
} from '../../core/index.js';
import type { ArtifactView, Head, Said, State, Step } from './api.js';
import { blocksOf } from './blocks.js';
import { requestOf } from './requests.js';

const TITLE_CHARACTERS = 160;

/** How both Codex backends word the status of a command. */
const COMMAND = /^Running: (.+)$/s;

export const stateOf = ({ state }: TaskStatus): State => stateName(state) as State;

export function titleOf(firstWords: string): string {
  const text = firstWords.trim();
  const start = text.slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\r?\n/g, ' ');
  return text.length > TITLE_CHARACTERS ? `${start}…` : start;
}

export function headOf({ id, contextId, status, metadata }: Task): Head {
  const usage = Object.entries(isRecord(metadata.usage) ? metadata.usage : {});
  return {
    id,
    contextId,
    agent: String(metadata.agent),
    state: stateOf(status),
    ended: isTerminal(status.state),
    note: textOf(status.message?.parts),
    request: requestOf(status),
    usage: Object.fromEntries(
      usage.filter((entry): entry is [string, number] => typeof entry[1] === 'number'),
    ),
    metadata,
  };
}

export function stepOf(status: TaskStatus): Step {
  const text = textOf(status.message?.parts);
  const state = stateOf(status);
  return {
    state,
    time: status.timestamp,
    text,
    command: state === 'working' ? COMMAND.exec(text)?.[1] : undefined,
  };
}

export function saidOf({ role, parts }: Message): Said {
  return { fromAgent: role === 'ROLE_AGENT', blocks: blocksOf(parts) };
}

export function artifactOf({ artifactId, name, parts }: Artifact): ArtifactView {
  return { id: artifactId, name, blocks: blocksOf(parts) };
}
