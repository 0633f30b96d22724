import type { ApprovalActivity } from '../../adapters/kits/agent/index.js';
import type { Activity, ActivityUpdate } from '../../core/index.js';

type Step = Pick<ActivityUpdate, 'activity' | 'timestamp'>;

const oneLine = (text: string): string =>
  text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ⏎ ');

function subjectOf(activity: Activity): string | undefined {
  if (activity.kind === 'command') return activity.command;
  if (activity.kind === 'fileChange') return `change ${activity.paths.join(', ')}`;
  if (activity.kind === 'toolCall') return `tool ${activity.name}`;
  return activity.kind === 'approval' ? activity.summary : undefined;
}

function deciderOf({ by, decider }: ApprovalActivity): string {
  if (by === undefined) return '';
  if (by === 'plugin') return ` by ${decider ?? 'a plugin'}`;
  return ` by the ${by}${decider === undefined ? '' : ` ${JSON.stringify(decider)}`}`;
}

function verdictOf({ activity, timestamp }: Step, hasTaskEnded: boolean): string {
  if (activity.kind === 'approval') {
    const isVoid = activity.isLapsed && activity.state === 'granted';
    const effect = isVoid ? ', but not carried out, since the agent had ended' : '';
    return `${timestamp.slice(0, 19)}Z approval ${activity.state}${deciderOf(activity)}${effect}`;
  }
  if (!('state' in activity)) return '';
  if (activity.state === 'declined') return 'denied';
  if (activity.state === 'running') return hasTaskEnded ? 'unfinished' : 'running';
  return activity.kind === 'command' && activity.exitCode !== undefined
    ? `exit status ${activity.exitCode}`
    : activity.state;
}

/** One line, with the verdict before the agent's words, so that those cannot pose as one. Plans and unknown kinds have none. */
export function describeActivity(step: Step, hasTaskEnded = false): string | undefined {
  const subject = subjectOf(step.activity);
  return subject === undefined ? undefined : oneLine(`${verdictOf(step, hasTaskEnded)}: ${subject}`);
}

/** Whether a live view tells of it. A status message has told of its start, and a question of an approval. */
export function isNews(activity: Activity): boolean {
  if (activity.kind === 'approval' || !('state' in activity) || activity.state === 'running') return false;
  return activity.kind === 'command' || activity.state !== 'completed';
}

/** Each step in its last state, in the order in which they reached that. A command thus ends after its approval. */
export function describeActivities(updates: ActivityUpdate[], hasTaskEnded: boolean): string[] {
  const last = new Map<string, Step>();
  for (const { activity, timestamp } of updates) {
    if (!('id' in activity)) continue;
    const key = `${activity.kind} ${activity.id}`;
    last.delete(key);
    last.set(key, { activity, timestamp });
  }
  return [...last.values()].flatMap((step) => describeActivity(step, hasTaskEnded) ?? []);
}
