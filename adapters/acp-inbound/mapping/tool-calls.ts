/** What an agent does, as ACP's tool calls and plans. */
import { isAbsolute } from 'node:path';
import type { SessionUpdate, ToolCall, ToolCallStatus } from '@agentclientprotocol/sdk';
import { type Activities, type Artifact, mediaTypeOf, type Part } from '../../../core/index.js';
import { fenced, toolTextOf, wordsOf } from './content.js';

const TITLE_CHARACTERS = 200;
const MAX_PATCH_CHARACTERS = 1024 * 1024;

type Step = Activities['command' | 'fileChange' | 'toolCall'];

const STATUSES: Record<Step['state'], ToolCallStatus> = {
  running: 'in_progress',
  completed: 'completed',
  failed: 'failed',
  declined: 'failed',
};

/** An agent's ids are its own within a task, and an editor needs them to differ within a session. */
export const toolCallIdOf = (taskId: string, kind: string, id: string): string => `${taskId}/${kind}/${id}`;

/** One line, in which no character moves or hides another. */
export function titleOf(text: string): string {
  const line = text
    .trim()
    .slice(0, TITLE_CHARACTERS + 1)
    .replaceAll('\n', ' ⏎ ')
    .replace(/[\p{Cc}\p{Cf}]/gu, '\ufffd');
  return (line.length > TITLE_CHARACTERS ? `${line.slice(0, TITLE_CHARACTERS)}…` : line).toWellFormed();
}

export function subjectOf(step: Step): string {
  if (step.kind === 'command') return step.command;
  return step.kind === 'fileChange' ? step.paths.join(', ') : step.name;
}

export function stepCallOf(taskId: string, step: Step): ToolCall {
  const words = [step.state === 'declined' && 'It was denied.'];
  if (step.kind === 'command')
    words.push(
      step.output ? fenced(step.output) : false,
      step.exitCode !== undefined && `Exit status ${step.exitCode}.`,
    );
  const call: ToolCall = {
    toolCallId: toolCallIdOf(taskId, step.kind, step.id),
    title: titleOf(subjectOf(step)),
    status: STATUSES[step.state],
    content: words.filter((text) => text !== false).map(toolTextOf),
  };
  if (step.kind === 'command') return { ...call, kind: 'execute', rawInput: { command: step.command } };
  if (step.kind === 'toolCall') return { ...call, kind: 'other' };
  const locations = step.paths.filter((path) => isAbsolute(path)).map((path) => ({ path }));
  return { ...call, kind: 'edit', title: `Edit ${call.title}`, locations };
}

export function planOf({ steps }: Activities['plan']): SessionUpdate {
  return {
    sessionUpdate: 'plan',
    entries: steps.map(({ text, state }) => ({
      content: text,
      priority: 'medium',
      status: state === 'running' ? 'in_progress' : state,
    })),
  };
}

const isPatch = (part: Part): boolean => mediaTypeOf(part) === 'text/x-diff';

/** A patch, or the router's notes on what that lacks. */
export function isAboutChanges({ artifactId, parts }: Artifact): boolean {
  return artifactId === 'left-out' || parts.every(isPatch);
}

/**
 * ACP's own form of a diff has each file's whole text before and after, which a patch does not give. An editor might
 * write an excerpt back as the file, so the patch is shown as text.
 */
export function changesCallOf(taskId: string, { artifactId, name, description, parts }: Artifact): ToolCall {
  const texts = parts.map((part) => {
    if (!isPatch(part)) return wordsOf(part) ?? '';
    const patch = part.text ?? part.url ?? Buffer.from(part.raw ?? '', 'base64').toString();
    return patch.length > MAX_PATCH_CHARACTERS
      ? `The patch is too large to show. Get it with \`a2a-router tasks diff ${taskId}\`.`
      : fenced(patch, 'diff');
  });
  return {
    toolCallId: toolCallIdOf(taskId, 'artifact', artifactId),
    title: titleOf(name ?? 'Changes'),
    kind: 'edit',
    status: 'completed',
    content: [description ?? '', ...texts].filter((text) => text !== '').map(toolTextOf),
  };
}
