/** What spans say. None of it is a prompt, a command, a path or output, since a collector is outside the router's trust. */
import type { Attributes } from '@opentelemetry/api';
import { type Activity, outcomeOf, type Settled, stateName, usageOf } from '../../core/index.js';

/** The router does not check an activity of a plugin's own kind, so its `state` could be any text. */
const STATES = new Set(
  'running completed failed declined pending granted refused expired withdrawn'.split(' '),
);

export function taskAttributes({ caller, agent, task }: Settled): Attributes {
  const { errorCode, isUnknown, mayStillRun, unknownCause } = outcomeOf(task);
  const { inputTokens, outputTokens } = usageOf(task);
  return {
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': agent,
    'gen_ai.conversation.id': task.contextId,
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': outputTokens,
    'a2a.caller': caller,
    'a2a.task.id': task.id,
    'a2a.task.state': stateName(task.status.state),
    'a2a.task.outcome_unknown': isUnknown || undefined,
    'a2a.task.may_still_run': mayStillRun || undefined,
    'a2a.task.unknown_cause': unknownCause,
    'error.type': errorCode,
  };
}

/** A tool's name is left out too: some agents put the command in it. */
export function activityAttributes(activity: Activity): Attributes {
  switch (activity.kind) {
    case 'command':
      return {
        'a2a.activity.state': activity.state,
        ...(activity.exitCode !== undefined && { 'process.exit.code': activity.exitCode }),
      };
    case 'fileChange':
      return { 'a2a.activity.state': activity.state, 'a2a.activity.files': activity.paths.length };
    case 'plan':
      return { 'a2a.activity.steps': activity.steps.length };
    default:
      return 'state' in activity && STATES.has(activity.state)
        ? { 'a2a.activity.state': activity.state }
        : {};
  }
}
