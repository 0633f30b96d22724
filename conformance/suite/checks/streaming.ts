import { isDeepStrictEqual } from 'node:util';
import { advise, assume, demand } from '../check.js';
import { newId, sampleOf } from '../session.js';
import { at, listAt, textAt } from '../wire/json.js';
import { REQUEST_ID } from '../wire/json-rpc-client.js';
import { demandEvent } from '../wire/shapes.js';
import { isSettled, isTerminal, lastStateIn, stateIn } from '../wire/states.js';
import { type BindingCheck, JSON_BINDINGS } from './binding-check.js';

/** The text of each artifact, as a client puts it together from tasks and updates. */
export function textsIn(events: unknown[]): Map<string, string> {
  const texts = new Map<string, string>();
  const take = (artifact: unknown, append: boolean): void => {
    const id = textAt(artifact, 'artifactId');
    const text = listAt(artifact, 'parts')
      .map((part) => textAt(part, 'text'))
      .join('');
    texts.set(id, (append ? (texts.get(id) ?? '') : '') + text);
  };
  for (const event of events) {
    for (const artifact of listAt(event, 'task.artifacts')) take(artifact, false);
    const update = at(event, 'artifactUpdate');
    if (update) take(at(update, 'artifact'), at(update, 'append') === true);
  }
  return texts;
}

export const streamingChecks: BindingCheck[] = [
  {
    id: 'stream.events',
    section: '§3.1.2',
    level: 'MUST',
    title: 'A stream is one message, or a task and then its updates',
    async run(session) {
      const stream = await session.streamed();
      const [head, ...rest] = stream.events;
      demand(!stream.error, 'a stream without an error', stream);
      demand(at(head, 'task') ?? at(head, 'message'), 'a task or a message as the first event', stream);
      for (const event of stream.events) demandEvent(event, stream);
      if (at(head, 'message')) demand(rest.length === 0, 'nothing after the message', stream);
      demand(!rest.some((event) => at(event, 'message')), 'only updates after the task', stream);
    },
  },
  {
    id: 'stream.ids',
    section: '§4.2, §5.7',
    level: 'MUST',
    title: 'Every update names its task and context',
    async run(session) {
      const stream = await session.streamed();
      const { id, contextId } = sampleOf(at(stream.events[0], 'task'), stream);
      const updates = stream.events.flatMap(
        (event) => at(event, 'statusUpdate') ?? at(event, 'artifactUpdate') ?? [],
      );
      assume(updates.length > 0, 'the stream held no update');
      for (const update of updates) {
        const isNamed = textAt(update, 'taskId') === id && textAt(update, 'contextId') === contextId;
        demand(isNamed, 'the taskId and contextId on every update', stream);
      }
    },
  },
  {
    id: 'stream.closes',
    section: '§3.1.2',
    level: 'MUST',
    title: 'A stream ends with the terminal state, and then closes',
    async run(session) {
      const stream = await session.streamed();
      sampleOf(at(stream.events[0], 'task'), stream);
      const state = lastStateIn(stream.events);
      advise(isSettled(state), 'the stream to go on until the task ends', stream);
      assume(isTerminal(state), `the task was left in ${state}`);
      const end = stream.events.findIndex((event) => isTerminal(stateIn(event)));
      // §11.7 lets a server send the task once more before it closes.
      const isOver = stream.events.slice(end + 1).every((event) => at(event, 'task'));
      demand(isOver, 'no update after the terminal state', stream);
      demand(stream.ended, 'the server to close the stream', stream);
    },
  },
  {
    id: 'stream.artifacts',
    section: '§3.5.2',
    level: 'MUST',
    title: "Streamed chunks add up to the task's artifacts",
    async run(session) {
      const stream = await session.streamed();
      const { id } = sampleOf(at(stream.events[0], 'task'), stream);
      assume(lastStateIn(stream.events) === 'TASK_STATE_COMPLETED', 'the streamed task did not complete');
      const reply = await session.call('GetTask', { id });
      const [streamed, stored] = [textsIn(stream.events), textsIn([{ task: reply.result }])];
      assume(streamed.size + stored.size > 0, 'the task has no artifact');
      advise(isDeepStrictEqual(streamed, stored), 'the same text in the stream and the task', stream, reply);
      const finished = new Set<string>();
      for (const update of stream.events.flatMap((event) => at(event, 'artifactUpdate') ?? [])) {
        const artifactId = textAt(update, 'artifact.artifactId');
        advise(!(finished.has(artifactId) && at(update, 'append')), 'no chunk after lastChunk', stream);
        if (at(update, 'lastChunk')) finished.add(artifactId);
      }
    },
  },
  {
    id: 'stream.framing',
    section: '§9.3, §9.4.2, §11.7',
    level: 'MUST',
    title: 'A stream is server-sent events in the envelope of its binding',
    on: JSON_BINDINGS,
    async run(session) {
      const stream = await session.streamed();
      const isSse =
        stream.status === 200 && String(stream.headers['content-type']).startsWith('text/event-stream');
      demand(isSse && stream.bodies.length > 0, 'status 200, text/event-stream and an event', stream);
      for (const body of stream.bodies) {
        if (session.binding === 'HTTP+JSON') demandEvent(body, stream);
        else
          demand(
            at(body, 'jsonrpc') === '2.0' && at(body, 'id') === REQUEST_ID,
            "the request's id in every event",
            stream,
          );
      }
    },
  },
  {
    id: 'stream.not-offered',
    section: '§3.3.4',
    level: 'MUST',
    title: 'Without the capability, both streaming methods are refused',
    async run(session) {
      assume(!session.server.can('streaming'), 'the card declares streaming');
      const sending = await session.stream('SendStreamingMessage', { message: session.message() });
      session.demandError(sending, 'UNSUPPORTED_OPERATION', 'SendStreamingMessage');
      const subscription = await session.stream('SubscribeToTask', { id: (await session.first()).id });
      session.demandError(subscription, 'UNSUPPORTED_OPERATION', 'SubscribeToTask');
    },
  },
  {
    id: 'subscribe.refusals',
    section: '§3.1.6, §3.3.2',
    level: 'MUST',
    title: 'An unknown or ended task cannot be subscribed to',
    async run(session) {
      session.assumeCapability('streaming');
      session.demandError(
        await session.stream('SubscribeToTask', { id: newId() }),
        'TASK_NOT_FOUND',
        'an unknown task',
      );
      const ended = await session.stream('SubscribeToTask', { id: (await session.finished()).id });
      session.demandError(ended, 'UNSUPPORTED_OPERATION', 'a task that has ended');
    },
  },
  {
    id: 'subscribe.follows',
    section: '§3.1.6, §3.5.2',
    level: 'MUST',
    title: 'Subscribers get the task and then the same events to its end, though one of them leaves',
    needs: 'long',
    turns: 1,
    async run(session) {
      session.assumeCapability('streaming');
      const { id } = await session.running();
      const subscribe = async () => {
        const stream = await session.stream('SubscribeToTask', { id });
        demand(textAt(stream.events[0], 'task.id') === id, 'the task as the first event', stream);
        return stream;
      };
      const [early, leaving, late] = [await subscribe(), await subscribe(), await subscribe()];
      leaving.close();
      const canceled = await session.call('CancelTask', { id });
      assume(!session.isError(canceled, 'TASK_NOT_CANCELABLE'), 'the agent would not cancel the long task');
      for (const stream of await Promise.all([early.drain(), late.drain()])) {
        demand(
          isTerminal(lastStateIn(stream.events)) && stream.ended,
          'the terminal state and then the end',
          stream,
        );
      }
      const tail = late.events.slice(1);
      demand(
        isDeepStrictEqual(early.events.slice(-tail.length), tail),
        'the same events on both streams',
        early,
        late,
      );
    },
  },
];
