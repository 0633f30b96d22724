import { strict as assert } from 'node:assert';
import { at, textAt } from '../../suite/wire/json.js';
import { sending } from '../client.js';
import { type Figure, median, ratio, short, sideBySide, timed } from '../figures.js';
import { newFolder, toExit } from '../processes.js';
import { seeded } from '../scale.js';
import { answerTo } from '../servers/script.js';
import { type Caller, PAGE_SIZE, routerWithCallers } from './callers.js';

type Rig = Awaited<ReturnType<typeof routerWithCallers>>;

const REPLIES = 1600;
/** Replies at each end of the run whose median is taken. */
const SAMPLED = 100;

/** Text with the quotes, line ends and wide characters that a patch has. */
const textOf = (length: number): string => 'x'.padEnd(length - 1, '+  const größe = "a\\b"; // →\n') + 'x';
const callersOf = (rig: Rig): [string, Caller][] => Object.entries(rig.callers);

/** A process takes long enough to be timed in few rounds. */
const roundsFor = (name: string, rounds: number): number => (name === 'CLI' ? 5 : rounds);

async function sends(rig: Rig): Promise<Figure[]> {
  const figures: Figure[] = [];
  const base = rig.callers['JSON-RPC'];
  for (const [name, caller] of callersOf(rig)) {
    if (!caller.send) continue;
    // A tool takes a message of at most 32,768 characters.
    const size = name === 'MCP' ? 30_000 : 2_000_000;
    const [medium, large] = [textOf(size / 10), textOf(size)];
    const time = (by: Caller, prompt: string) => () => timed(async () => by.send?.(prompt));
    const node = (): Promise<number> => toExit('ready', ['-e', 'console.log("ready")']);
    const small = await sideBySide(roundsFor(name, 101), {
      own: time(caller, 'hello'),
      base: name === 'CLI' ? node : time(base, 'hello'),
    });
    const ms = await sideBySide(5, { medium: time(caller, medium), large: time(caller, large) });
    const against = name === 'CLI' ? 'a bare `node`' : "JSON-RPC's";
    if (caller !== base)
      figures.push(ratio(`${name}: a short send, to ${against}`, small.own, small.base, 'ms', { atMost: 3 }));
    figures.push(
      ratio(`${name}: a send of ${short(size)} characters, to a tenth of that`, ms.large, ms.medium, 'ms', {
        atMost: 12,
      }),
    );
  }
  return figures;
}

async function lists(): Promise<Figure[]> {
  const [few, many, heavy] = [
    await routerWithCallers((await seeded(200)).folder),
    await routerWithCallers((await seeded(20_000)).folder),
    await routerWithCallers(newFolder()),
  ];
  const large = textOf(1_000_000);
  for (let count = 0; count < PAGE_SIZE; count++) await heavy.rpc.send(large);

  const figures: Figure[] = [];
  for (const [name] of callersOf(few)) {
    const time = (rig: Rig) => () =>
      timed(() => (Object.fromEntries(callersOf(rig))[name] ?? assert.fail()).list());
    // What a router remembers from one list to the next would hide the cost of the first.
    const first = await time(heavy)();
    const ms = await sideBySide(roundsFor(name, 11), {
      few: time(few),
      many: time(many),
      heavy: time(heavy),
    });
    figures.push(
      ratio(`${name}: a list among 20,000 tasks, to one among 200`, ms.many, ms.few, 'ms', { atMost: 2 }),
      ratio(
        `${name}: a list of tasks of 1 MB (the first took ${short(first)} ms), to one of short tasks`,
        ms.heavy,
        ms.few,
        'ms',
        { atMost: 3 },
      ),
    );
  }
  await Promise.all([few, many, heavy].map((rig) => rig.stop()));
  return figures;
}

/** The mean time of a page, while a whole result is read. */
async function pageMs({ tool }: Rig, megabytes: number): Promise<number> {
  const message = `chunks ${megabytes * 10} of 100000`;
  let job = await tool('chat', { message, conversation_key: crypto.randomUUID() });
  const [task_id, pages] = [textAt(job, 'bridge_task_id'), [textAt(job, 'result')]];
  const ms = await timed(async () => {
    for (let offset; (offset = at(job, 'next_offset')); pages.push(textAt(job, 'result')))
      job = await tool('task_get', { task_id, offset });
  });
  assert.ok(pages.join('') === answerTo(message), 'The pages are not the whole result.');
  return ms / (pages.length - 1);
}

async function paging(rig: Rig): Promise<Figure> {
  const ms = await sideBySide(1, { small: () => pageMs(rig, 1), large: () => pageMs(rig, 10) });
  return ratio('MCP: a page of a 10 MB result, to one of 1 MB', ms.large, ms.small, 'ms', { atMost: 1.5 });
}

/** The time of each reply to a task that keeps asking. */
async function replyTimes({ rpc }: Rig, count: number): Promise<number[]> {
  const times: number[] = [];
  let taskId: string | undefined;
  while (times.length <= count) {
    const began = performance.now();
    const sent = await rpc.call('SendMessage', {
      ...sending('ask', { taskId }),
      configuration: { historyLength: 0 },
    });
    times.push(performance.now() - began);
    assert.equal(at(sent, 'task.status.state'), 'TASK_STATE_INPUT_REQUIRED');
    taskId = textAt(sent, 'task.id');
  }
  return times.slice(1);
}

async function replies(rig: Rig): Promise<Figure> {
  // Cold code would make the first replies slow, and hide a growth.
  await replyTimes(rig, REPLIES / 2);
  const times = await replyTimes(rig, REPLIES);
  const [first, last] = [median(times.slice(0, SAMPLED)), median(times.slice(-SAMPLED))];
  return ratio(`The last ${SAMPLED} of 1,600 replies in a task, to the first`, last, first, 'ms', {
    atMost: 1.5,
  });
}

/** Every way in, on a small input and a large one. */
export async function interfaces(): Promise<Figure[]> {
  const rig = await routerWithCallers(newFolder());
  const figures = [...(await sends(rig)), await paging(rig), await replies(rig)];
  await rig.stop();
  return [...figures, ...(await lists())];
}
