import {
  type Activity,
  type ActivityUpdate,
  stateName,
  type TaskStatus,
  textOf,
} from '../../../core/index.js';

/** How a job has gone so far, in few enough words to go with a page of its result. */

const EVENTS_SHOWN = 20;
const ACTIVITIES_SHOWN = 8;
const MAX_CHARACTERS = 120;

const shortened = (text: string): string => text.slice(0, MAX_CHARACTERS).toWellFormed();

export function eventsOf(statuses: TaskStatus[]): object[] {
  return statuses.slice(-EVENTS_SHOWN).map(({ state, message, timestamp }) => ({
    event_type: 'state',
    state: state === 'TASK_STATE_SUBMITTED' ? 'queued' : stateName(state),
    message: shortened(textOf(message?.parts)),
    created_at: timestamp,
  }));
}

function summaryOf(activity: Activity): string | undefined {
  if (activity.kind === 'command') return activity.command;
  if (activity.kind === 'fileChange') return activity.paths.join(', ');
  if (activity.kind === 'toolCall') return activity.name;
  if (activity.kind !== 'plan') return undefined;
  const { steps } = activity;
  const open = steps.filter(({ state }) => state !== 'completed');
  return `${steps.length - open.length} of ${steps.length} steps done.${open[0] ? ` Next: ${open[0].text}` : ''}`;
}

/** The last few activities, each as it now stands. */
export function activitiesOf(updates: ActivityUpdate[], hasEnded: boolean): object[] | undefined {
  const latest = new Map<string, Activity>();
  for (const { activity } of updates)
    latest.set(JSON.stringify([activity.kind, 'id' in activity && activity.id]), activity);
  if (latest.size === 0) return undefined;
  return [...latest.values()].slice(-ACTIVITIES_SHOWN).map((activity) => {
    const summary = summaryOf(activity);
    const state = 'state' in activity ? activity.state : undefined;
    return {
      kind: activity.kind,
      state: hasEnded && (state === 'running' || state === 'pending') ? 'unfinished' : state,
      summary: summary && shortened(summary),
      exit_code: activity.kind === 'command' ? activity.exitCode : undefined,
    };
  });
}
