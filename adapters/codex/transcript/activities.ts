import type { Activities, Activity } from '../../../core/index.js';
import type { Item, PlanStep } from '../client/protocol.js';

/** What callers are shown when an item starts. */
export function announcementOf(item: Item): string {
  switch (item.type) {
    case 'commandExecution':
      return `Running: ${item.command}`;
    case 'fileChange':
      return `Editing: ${item.changes.map(({ path }) => path).join(', ')}`;
    case 'mcpToolCall':
      return `Calling: ${item.server}.${item.tool}`;
    case 'webSearch':
      return 'Searching the web.';
    case 'imageGeneration':
      return 'Generating an image.';
    case 'subAgentActivity':
      return item.kind === 'started' ? 'Starting a sub-agent.' : '';
    default:
      return '';
  }
}

/** `stage` is the state of an item that does not say that it has failed or was declined. */
export function activityOf(item: Item, stage: 'running' | 'completed'): Activity | undefined {
  const status = 'status' in item ? item.status : undefined;
  const step = { id: item.id, state: status === 'failed' || status === 'declined' ? status : stage } as const;
  switch (item.type) {
    case 'commandExecution': {
      const { command, exitCode, aggregatedOutput } = item;
      return {
        kind: 'command',
        ...step,
        command,
        exitCode: exitCode ?? undefined,
        output: aggregatedOutput ?? undefined,
      };
    }
    case 'fileChange':
      return {
        kind: 'fileChange',
        ...step,
        paths: item.changes.flatMap(({ path, kind }) => (kind.move_path ? [path, kind.move_path] : path)),
      };
    case 'mcpToolCall':
      return { kind: 'toolCall', ...step, name: `${item.server}.${item.tool}` };
    case 'webSearch':
      return { kind: 'toolCall', ...step, name: 'web_search' };
    case 'imageGeneration':
      return { kind: 'toolCall', ...step, name: 'image_generation' };
    default:
      return undefined;
  }
}

export function planOf(plan: PlanStep[]): Activities['plan'] {
  return {
    kind: 'plan',
    steps: plan.map(({ step, status }) => ({
      text: step,
      state: status === 'completed' ? status : status === 'inProgress' ? 'running' : 'pending',
    })),
  };
}
