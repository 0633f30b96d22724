import type { ToolCallUpdate, ToolKind } from '@agentclientprotocol/sdk';
import type { Prompt } from '../../kits/agent/index.js';
import { textsOf } from '../transcript/activities.js';
import { diffOf } from '../transcript/diff.js';
import { executionOf } from './command.js';

const CHANGE = { kind: 'file_change', asks: 'change files' } as const;
const SUBJECTS: Partial<Record<ToolKind, { kind: 'command' | 'file_change'; asks: string }>> = {
  execute: { kind: 'command', asks: 'run a command' },
  edit: CHANGE,
  delete: CHANGE,
  move: CHANGE,
};
const ANY_TOOL = { kind: 'tool', asks: 'use a tool' } as const;

/** A permission request as an approval. A title is only the agent's label, so the tool's input is shown too. */
export function promptFor(call: ToolCallUpdate, workspace: string): Prompt {
  const { kind, asks } = SUBJECTS[call.kind ?? 'other'] ?? ANY_TOOL;
  const { title, rawInput: input } = call;
  const paths = call.locations?.map(({ path }) => path) ?? [];
  const diff = diffOf(call, workspace);
  const notes = textsOf(call);
  const lines = [
    `The agent asks to ${asks}:`,
    title,
    ...notes,
    paths.length > 0 && `Paths: ${paths.join(', ')}`,
    input !== undefined && `Input: ${JSON.stringify(input)}`,
    diff.trimEnd(),
  ];
  return {
    kind,
    summary: lines.filter(Boolean).join('\n'),
    details: {
      ...executionOf(call),
      title,
      toolKind: call.kind,
      input,
      paths,
      notes,
      diff: diff || undefined,
    },
  };
}
