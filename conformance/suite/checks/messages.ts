import { advise, assume, demand } from '../check.js';
import { newId, sampleOf } from '../session.js';
import { at, type JsonObject, keysAmong, listAt, textAt } from '../wire/json.js';
import { demandEvent, demandMessage } from '../wire/shapes.js';
import { isSettled, stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';

const INVALID_MESSAGES: Record<string, JsonObject> = {
  'a message without a messageId': { messageId: undefined },
  'a message without a role': { role: undefined },
  'a message without parts': { parts: [] },
  'a part without content': { parts: [{}] },
};

const ODD_MEDIA_TYPE = 'chemical/x-conformance';

export const messageChecks: BindingCheck[] = [
  {
    id: 'send.result',
    section: '§3.1.1, §5.7',
    level: 'MUST',
    title: 'SendMessage answers with a well-formed task or message',
    async run(session) {
      const reply = await session.sent();
      demand(keysAmong(reply.result, ['task', 'message']).length === 1, 'either {task} or {message}', reply);
      demandEvent(reply.result, reply);
    },
  },
  {
    id: 'send.completes',
    section: '§3.1.1',
    level: 'MUST',
    title: 'The prompt that should complete does',
    async run(session) {
      const sample = await session.finished();
      advise(stateOf(sample.task) === 'TASK_STATE_COMPLETED', 'TASK_STATE_COMPLETED', sample);
    },
  },
  {
    id: 'send.blocks',
    section: '§3.2.2',
    level: 'MUST',
    title: 'A send waits for the task by default, and returns all its artifacts',
    async run(session) {
      const sent = await session.first();
      demand(isSettled(stateOf(sent.task)), 'a terminal or interrupted state', sent);
      const later = await session.finished();
      const idsIn = (task: unknown): string =>
        listAt(task, 'artifacts')
          .map((artifact) => textAt(artifact, 'artifactId'))
          .sort()
          .join();
      demand(idsIn(sent.task) === idsIn(later.task), 'the artifacts that GetTask shows', sent, later);
    },
  },
  {
    id: 'send.returns-immediately',
    section: '§3.2.2',
    level: 'MUST',
    title: 'With returnImmediately a send does not wait for the task',
    on: 'first',
    needs: 'long',
    turns: 1,
    async run(session) {
      const sample = await session.start('long');
      demand(!isSettled(stateOf(sample.task)), 'a task that is submitted or working', sample);
    },
  },
  {
    id: 'send.validates',
    section: '§5.7',
    level: 'SHOULD',
    title: 'A message that lacks a required field is refused',
    async run(session) {
      for (const [occasion, fields] of Object.entries(INVALID_MESSAGES)) {
        session.demandError(
          await session.send(session.message('complete', fields)),
          'INVALID_PARAMS',
          occasion,
        );
      }
      session.demandError(
        await session.call('SendMessage', {}),
        'INVALID_PARAMS',
        'a send without a message',
      );
    },
  },
  {
    id: 'send.unknown-task',
    section: '§3.4.2',
    level: 'MUST',
    title: 'A taskId that the server does not know makes no task',
    async run(session) {
      const id = newId();
      const reply = await session.send(session.message('complete', { taskId: id }));
      session.demandError(reply, 'TASK_NOT_FOUND', 'an unknown taskId');
      session.demandError(
        await session.call('GetTask', { id }),
        'TASK_NOT_FOUND',
        'the id of a refused send',
      );
    },
  },
  {
    id: 'send.unique-ids',
    section: '§3.4.2',
    level: 'MUST',
    title: 'Each new message gets a task id of its own',
    async run(session) {
      const [first, stream] = [await session.first(), await session.streamed()];
      const second = sampleOf(at(stream.events[0], 'task'), stream);
      demand(first.id !== second.id, 'two ids for two tasks', first, second);
    },
  },
  {
    id: 'send.terminal-task',
    section: '§3.1.1, §3.3.2',
    level: 'MUST',
    title: 'A task that has ended takes no message',
    async run(session) {
      const { id, contextId } = await session.finished();
      const reply = await session.send(session.message('complete', { taskId: id, contextId }));
      session.demandError(reply, 'UNSUPPORTED_OPERATION', 'a message to a task that has ended');
    },
  },
  {
    id: 'send.media-type',
    section: '§3.1.1',
    level: 'SHOULD',
    title: 'A media type that the card does not list is refused',
    async run(session) {
      const { card } = session.server;
      const modes = [
        ...listAt(card, 'defaultInputModes'),
        ...listAt(card, 'skills').flatMap((skill) => listAt(skill, 'inputModes')),
      ];
      assume(!modes.includes('*/*'), 'the agent takes every media type');
      const parts = [{ raw: 'AAEC', mediaType: ODD_MEDIA_TYPE, filename: 'sample.bin' }];
      const reply = await session.send(session.message('complete', { parts }));
      session.demandError(reply, 'CONTENT_TYPE_NOT_SUPPORTED', `a part of type ${ODD_MEDIA_TYPE}`);
    },
  },
  {
    id: 'send.direct-message',
    section: '§1.4, §4.1.4',
    level: 'MUST',
    title: 'A direct answer is an agent message with a context, also with returnImmediately',
    on: 'first',
    needs: 'direct',
    turns: 1,
    async run(session) {
      const reply = await session.send(session.message('direct'), { returnImmediately: true });
      const message = at(reply.result, 'message');
      assume(message, 'the direct prompt was not answered with a message');
      demandMessage(message, reply);
      demand(textAt(message, 'role') === 'ROLE_AGENT', 'ROLE_AGENT', reply);
      demand(textAt(message, 'contextId'), 'a contextId on the message', reply);
    },
  },
  {
    id: 'context.generated',
    section: '§3.4.1',
    level: 'MUST',
    title: 'The context that the server makes is returned',
    async run(session) {
      const sample = await session.first();
      advise(sample.contextId, 'a contextId on the task', sample);
    },
  },
  {
    id: 'context.kept',
    section: '§3.4.1',
    level: 'MUST',
    title: "A client's contextId is kept or refused, and never swapped",
    on: 'first',
    turns: 1,
    async run(session) {
      const contextId = newId();
      const reply = await session.send(session.message('complete', { contextId }));
      const given = textAt(reply.result, 'task.contextId') || textAt(reply.result, 'message.contextId');
      demand(reply.error ?? given === contextId, `the context ${contextId}, or an error`, reply);
    },
  },
];
