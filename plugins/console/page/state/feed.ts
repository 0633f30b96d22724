import { useEffect, useState } from 'preact/hooks';
import {
  type ArtifactView,
  type Block,
  type FeedLine,
  ITEMS_PER_PAGE,
  type Page,
  type TaskView,
} from '../../api/index.js';
import { batchesOf, Refused, refusalOf, taskPath } from './client.js';
import { type Loaded, POLL_MS, refresh } from './polling.js';

/** The last page of a list after `item` has been put at `position`. */
function withItem<Item>(page: Page<Item>, item: Item, position: number): Page<Item> {
  const { from, items } = page;
  if (position < from) return page;
  if (position < from + items.length) return { from, items: items.with(position - from, item) };
  const dropped = items.length < ITEMS_PER_PAGE ? 0 : 1;
  return { from: from + dropped, items: [...items.slice(dropped), item] };
}

/** A chunk need not repeat the media type of the text that it goes on. */
function joined(blocks: Block[], chunk: Block[]): Block[] {
  const last = blocks.at(-1);
  const [first, ...rest] = chunk;
  const isText = last?.kind === 'text' || last?.kind === 'diff';
  return isText && (first?.kind === 'text' || first?.kind === last.kind)
    ? [...blocks.slice(0, -1), { ...last, text: last.text + first.text }, ...rest]
    : [...blocks, ...chunk];
}

function withChunk(artifacts: ArtifactView[], chunk: ArtifactView, append: boolean): ArtifactView[] {
  const at = artifacts.findIndex(({ id }) => id === chunk.id);
  const before = artifacts[at];
  if (!before) return [...artifacts, chunk];
  return artifacts.with(
    at,
    append ? { ...before, ...chunk, blocks: joined(before.blocks, chunk.blocks) } : chunk,
  );
}

function after(task: TaskView | undefined, line: FeedLine): TaskView | undefined {
  if ('error' in line) throw new Refused(line.error.code, line.error.message);
  if ('task' in line) return line.task;
  if (!task) return undefined;
  if ('artifact' in line)
    return { ...task, artifacts: withChunk(task.artifacts, line.artifact, line.append) };
  if ('step' in line) return { ...task, timeline: withItem(task.timeline, line.step, line.position) };
  return { ...task, ...line };
}

async function follow(id: string, signal: AbortSignal, show: (loaded: Loaded<TaskView>) => void) {
  let task: TaskView | undefined;
  while (!signal.aborted) {
    try {
      for await (const lines of batchesOf<FeedLine>(taskPath(id, 'feed'), signal)) {
        const before = task?.head.state;
        task = lines.reduce(after, task);
        show({ value: task });
        if (before && before !== task?.head.state) refresh();
      }
      if (task?.head.ended) return;
    } catch (error) {
      if (error === signal.reason) return;
      show({ value: task, error: refusalOf(error) });
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** A task, live. A browser gives an origin six connections for all its tabs, so a hidden tab holds none. */
export function useTask(id: string): Loaded<TaskView> {
  const [loaded, setLoaded] = useState<Loaded<TaskView>>({});
  useEffect(() => {
    let following: AbortController | undefined;
    const update = (): void => {
      following?.abort();
      following = new AbortController();
      if (!document.hidden) void follow(id, following.signal, setLoaded);
    };
    update();
    document.addEventListener('visibilitychange', update);
    return () => {
      following?.abort();
      document.removeEventListener('visibilitychange', update);
    };
  }, [id]);
  return loaded;
}
