import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import { isRecord } from '../../../core/index.js';
import { textsOf } from '../transcript/activities.js';

/** How Gemini CLI's shell tool begins its note. The model's description follows, and may imitate it. */
const GEMINI_NOTE = /^\[(?:in|current working directory) /;
const GEMINI_FOLDER = /^\[(?:in|current working directory) ([^\]]*)\][^\]]*$/;

/** What a tool call will run, and where if that is said outside its input. */
export interface Execution {
  command?: string;
  cwd?: string;
  /** The agent has named a folder in a way that can be read in two ways. */
  isCwdUnclear?: true;
}

/** A title is a label that a model may have written, so it counts only where the agent is known to put the command there. */
export function executionOf(call: ToolCallUpdate): Execution {
  const { kind, title, rawInput: input } = call;
  if (kind !== 'execute') return {};
  if (isRecord(input)) return typeof input.command === 'string' ? { command: input.command } : {};

  // Gemini CLI shows no input.
  const [note = '', other] = textsOf(call);
  if (input !== undefined || !title || other !== undefined || !GEMINI_NOTE.test(note)) return {};
  const cwd = GEMINI_FOLDER.exec(note)?.[1];
  return cwd === undefined ? { command: title, isCwdUnclear: true } : { command: title, cwd };
}
