import { isRecord } from '../../../core/index.js';

export type Fields = Record<string, unknown>;

/** Codex tells the messages that lead up to an answer from the answer. */
export type Phase = 'final_answer' | 'commentary' | null;

/** What a script reads of a conversation. */
export type Entry = { prompt: string } | { toolOutput: string };

export interface Conversation {
  model: string;
  entries: Entry[];
  /** The agent asks this for itself, as for a session's title. */
  isAside: boolean;
  threadId?: string;
}

/** One step of a response. `index` counts its messages and tool calls. */
export type Step =
  | { type: 'begin'; id: string }
  | { type: 'open'; id: string; index: number; phase: Phase }
  | { type: 'write'; id: string; index: number; text: string }
  | { type: 'close'; id: string; index: number; phase: Phase; whole: string }
  | { type: 'call'; id: string; index: number; name: string; input: Fields }
  | { type: 'fail'; code: string; message: string }
  | { type: 'complete'; id: string; calledTool: boolean };

/** One provider's streaming API. */
export interface Wire {
  name: 'responses' | 'messages' | 'gemini' | 'chat-completions';
  path: RegExp;
  read(body: Fields, path: string): Conversation;
  /** The server-sent events of a step. */
  write(step: Step): string[];
}

/** Every response counts this many tokens. */
export const TOKENS = { input: 10, output: 5, total: 15 };

export function event(data: Fields, name?: string): string {
  return `${name ? `event: ${name}\n` : ''}data: ${JSON.stringify(data)}\n\n`;
}

export const recordsIn = (list: unknown): Fields[] => (Array.isArray(list) ? list.filter(isRecord) : []);
export const stringIn = (value: unknown): string => (typeof value === 'string' ? value : '');

/** Every wire gives content as a string, or as a list of parts of which some have `text`. */
export function textsIn(content: unknown): string[] {
  if (typeof content === 'string') return [content];
  return recordsIn(content).flatMap(({ text }) => (typeof text === 'string' ? text : []));
}
