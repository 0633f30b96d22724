import { shellWord } from '../../adapters/kits/agent/index.js';
import { DEFAULT_CALLER } from '../../core/index.js';
import type { Notice } from './notice.js';
import { plainLine, quotedForChat } from './plain-text.js';

/** What callers and agents have worded. */
export interface Texts {
  caller?: string;
  contextId?: string;
  prompt?: string;
  statusText?: string;
}

/**
 * The JSON that a receiver gets. No key but `text` is one that a chat acts on, as it would on `channel`, `type` or
 * `title`.
 */
export interface Notification extends Omit<Notice, 'question' | 'caller'>, Texts {
  text: string;
  /** The owner's commands for the task, by what they do. */
  commands: Record<string, string>;
}

const LABELS = { caller: 'Caller', contextId: 'Context', prompt: 'Prompt', statusText: 'Status' };

function headlineOf({ event, state, question, errorCode, resumeAt, resetsAt }: Notice): string {
  if (event === 'completed') return 'has completed.';
  if (event === 'asked') return question?.isApproval ? 'waits for an approval.' : 'waits for an answer.';
  if (event === 'parked')
    return `has reached a limit of its provider, and goes on by itself${resumeAt ? ` at ${resumeAt}` : ''}.`;
  const cause = errorCode ? `: \`${errorCode.toUpperCase()}\`` : '';
  const reset = resetsAt ? ` The limit resets at ${resetsAt}.` : '';
  return `${state === 'rejected' ? 'was rejected' : 'has failed'}${cause}.${reset}`;
}

function commandsOf(
  { taskId, agent, caller, question }: Notice,
  configFile?: string,
): Record<string, string> {
  const command = (...words: (string | undefined)[]): string =>
    ['a2a-router', ...words, configFile && `--config ${shellWord(configFile)}`].filter(Boolean).join(' ');
  const show = command('tasks show', taskId);
  if (!question) return { show };
  const { isApproval, code } = question;
  if (isApproval)
    return {
      show,
      approve: command('tasks approve', taskId, code),
      deny: command('tasks deny', taskId, code),
    };
  // `send` reaches only the owner's own tasks.
  const isOwners = caller === DEFAULT_CALLER;
  return { show, answer: isOwners ? command('send', agent, 'ANSWER --task', taskId) : command('console') };
}

export function notificationOf(notice: Notice, texts: Texts, configFile?: string): Notification {
  const { id, event, time, taskId, agent, state, errorCode, resumeAt, resetsAt } = notice;
  const lines = [`Task ${taskId} of \`${agent}\` ${headlineOf(notice)}`];
  const plain: Texts = {};
  for (const key of ['caller', 'contextId', 'prompt', 'statusText'] as const) {
    const line = plainLine(texts[key] ?? '');
    if (line === '') continue;
    plain[key] = line;
    lines.push(`${LABELS[key]}: ${quotedForChat(line)}`);
  }
  const commands = commandsOf(notice, configFile);
  for (const [verb, command] of Object.entries(commands)) lines.push(`To ${verb} it: \`${command}\``);
  const facts = { id, event, time, taskId, agent, state, errorCode, resumeAt, resetsAt };
  return { text: lines.join('\n'), ...facts, ...plain, commands };
}
