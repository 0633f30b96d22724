import { Timeline } from '../../../adapters/kits/agent/index.js';
import {
  hasCode,
  isSettled,
  isTerminal,
  type LogEvent,
  OPERATOR,
  type Router,
  type StatusUpdate,
  type StreamResponse,
  type Task,
} from '../../../core/index.js';
import {
  type FeedLine,
  type Head,
  ITEMS_PER_PAGE,
  type Page,
  type Step,
  type TaskView,
} from '../api/index.js';
import { otherArtifactsOf } from './changes.js';
import { merged } from './merged.js';
import { artifactOf, headOf, saidOf, stepOf, titleOf } from './task.js';

const EVERY_CALLER = { caller: OPERATOR } as const;

function pageOf({ steps }: Timeline, before = steps.length): Page<Step> {
  const end = Math.min(before, steps.length);
  const from = Math.max(0, end - ITEMS_PER_PAGE);
  return { from, items: steps.slice(from, end).map(stepOf) };
}

export async function stepsBefore(router: Router, id: string, before: number): Promise<Page<Step>> {
  return pageOf(new Timeline(await router.logOf({ id }, EVERY_CALLER)), before);
}

async function* eventsOf(router: Router, id: string, signal: AbortSignal): AsyncGenerator<StreamResponse> {
  try {
    yield* router.subscribe({ id }, { ...EVERY_CALLER, signal });
  } catch (error) {
    if (!hasCode(error, 'TASK_ENDED')) throw error;
    yield { task: await router.getTask({ id }, EVERY_CALLER) };
  }
}

/** Turns a task's events and its log into lines. Each of the two has a snapshot of its own, which the rest goes on from. */
class Feed {
  private readonly timeline: Timeline;
  private readonly byOperator: boolean;

  constructor(
    private readonly router: Router,
    private readonly caller: string,
    past: LogEvent[],
    private task: Task,
  ) {
    this.timeline = new Timeline(past);
    this.byOperator = past.find((event) => event.type === 'message')?.sender === 'operator';
  }

  private get head(): Head {
    return headOf(this.task, { caller: this.caller, lapsed: this.timeline.lapsedCode });
  }

  logged(events: LogEvent[]): FeedLine[] {
    const { timeline } = this;
    const { lapsedCode, steps } = timeline;
    const lines = timeline.add(events).flatMap((position) => {
      const step = steps[position];
      return step ? { step: stepOf(step), position } : [];
    });
    return timeline.lapsedCode === lapsedCode ? lines : [...lines, { head: this.head }];
  }

  async told(event: StreamResponse): Promise<FeedLine[]> {
    if ('task' in event) return [{ task: await this.viewOf(event.task) }];
    if ('statusUpdate' in event) return [await this.statusLine(event.statusUpdate)];
    if (!('artifactUpdate' in event)) return [];
    const { artifact, append = false } = event.artifactUpdate;
    return [{ artifact: artifactOf(artifact), append }];
  }

  private async viewOf(task: Task): Promise<TaskView> {
    this.task = { ...task, history: undefined, artifacts: undefined };
    return {
      head: this.head,
      title: titleOf(await this.router.titleOf({ id: task.id }, EVERY_CALLER)),
      caller: this.caller,
      byOperator: this.byOperator,
      history: (task.history ?? []).map(saidOf),
      artifacts: otherArtifactsOf(task).map(artifactOf),
      timeline: pageOf(this.timeline),
    };
  }

  private async statusLine({ taskId: id, status, metadata }: StatusUpdate): Promise<FeedLine> {
    // An update has only the keys that have changed.
    this.task = { ...this.task, status, metadata: { ...this.task.metadata, ...metadata } };
    const { head } = this;
    if (!isSettled(status.state) && status.state !== 'TASK_STATE_SUBMITTED') return { head };

    // No event carries a message to the task, or takes back an artifact: the unfinished text of a task that has failed,
    // or a patch that its changes now show.
    const task = await this.router.getTask({ id, includeArtifacts: head.ended }, EVERY_CALLER);
    const artifacts = head.ended ? otherArtifactsOf(task).map(artifactOf) : undefined;
    return { head, history: task.history?.map(saidOf), artifacts };
  }
}

const isEnd = (event: StreamResponse): boolean =>
  'statusUpdate' in event && isTerminal(event.statusUpdate.status.state);

/**
 * The task with its chunks merged and its last steps, and then what changes, until it has ended. The end comes after
 * every step, so that a task that has ended is never shown with a command that runs.
 */
export async function* feedOf(router: Router, id: string, gone: AbortSignal): AsyncGenerator<FeedLine> {
  const task = await router.getTask({ id, historyLength: 0, includeArtifacts: false }, EVERY_CALLER);
  const done = new AbortController();
  const signal = AbortSignal.any([gone, done.signal]);
  const events = eventsOf(router, id, signal);
  const log = router.followLog({ id }, { ...EVERY_CALLER, signal });
  try {
    // In this order, the steps are never older than the task.
    const [first, past] = [await events.next(), await log.next()];
    if (first.done || past.done) return;
    const feed = new Feed(router, task.caller, past.value, task);
    yield* await feed.told(first.value);
    let end: StreamResponse | undefined;
    for await (const news of merged<LogEvent[] | StreamResponse>(log, events)) {
      if (Array.isArray(news)) yield* feed.logged(news);
      else if (isEnd(news)) end = news;
      else yield* await feed.told(news);
    }
    if (end) yield* await feed.told(end);
  } finally {
    done.abort();
    await Promise.all([log.return(undefined), events.return(undefined)]);
  }
}
