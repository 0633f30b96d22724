import type { Plan, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { type Activities, isRecord } from '../../../core/index.js';

/** The protocol leaves a tool's input and output to the agent, so these are the names that agents use. */
const EXIT_CODE = ['exit_code', 'exitCode', 'exit'];
const OUTPUT = ['aggregated_output', 'formatted_output', 'output', 'stdout'];

const fieldsOf = (value: unknown, names: string[]): unknown[] =>
  isRecord(value) ? names.map((name) => value[name]) : [];
const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';
const isInteger = (value: unknown): value is number => Number.isInteger(value);

/** The texts among a tool call's content. */
export function textsOf({ content }: ToolCallUpdate): string[] {
  return (content ?? []).flatMap((item) =>
    item.type === 'content' && item.content.type === 'text' ? item.content.text : [],
  );
}

/** OpenCode has it in its output's `metadata`, and Claude Code at the start of the output of a command that failed. */
function exitCodeOf({ status, rawOutput, _meta: meta }: ToolCallUpdate): number | undefined {
  const worded = status === 'failed' && isText(rawOutput) ? /^Exit code (\d+)$/m.exec(rawOutput) : null;
  if (worded?.index === 0) return Number(worded[1]);
  const ends = [rawOutput, ...fieldsOf(rawOutput, ['metadata']), meta?.terminal_exit];
  return ends.flatMap((end) => fieldsOf(end, EXIT_CODE)).find(isInteger);
}

export function activityOf(call: ToolCallUpdate): Activities['command' | 'fileChange' | 'toolCall'] {
  const { toolCallId: id, kind, status, title, rawInput, rawOutput } = call;
  const state = status === 'completed' || status === 'failed' ? status : 'running';
  if (kind === 'execute') {
    const words = fieldsOf(rawInput, ['command']).flat().filter(isText).join(' ');
    const outputs = [...fieldsOf(rawOutput, OUTPUT), rawOutput, textsOf(call).join('\n')];
    return {
      kind: 'command',
      id,
      state,
      command: [words, title].find(isText) ?? '',
      exitCode: exitCodeOf(call),
      output: state === 'running' ? undefined : outputs.find(isText),
    };
  }
  if (kind === 'edit' || kind === 'delete' || kind === 'move') {
    const diffs = (call.content ?? []).filter((item) => item.type === 'diff');
    const paths = new Set([...(call.locations ?? []), ...diffs].map(({ path }) => path));
    return { kind: 'fileChange', id, state, paths: [...paths] };
  }
  return { kind: 'toolCall', id, state, name: title ?? kind ?? 'tool' };
}

export function planOf({ entries }: Plan): Activities['plan'] {
  return {
    kind: 'plan',
    steps: entries.map(({ content, status }) => ({
      text: content,
      state: status === 'in_progress' ? 'running' : status,
    })),
  };
}
