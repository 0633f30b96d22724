import { Readable } from 'node:stream';
import type { TSchema } from 'typebox';
import { errorForCaller, type HttpApp } from '../../../adapters/kits/http/index.js';
import {
  errors,
  hasCode,
  OPERATOR,
  problemsOf,
  type Router,
  type Static,
  Type,
} from '../../../core/index.js';
import type { FeedLine, Health, Sent } from '../api.js';
import { blocksOf } from '../views/blocks.js';
import { consoleErrors } from '../errors.js';
import { ListQuery, Listings } from '../views/listings.js';
import { answer, Answer } from '../views/requests.js';
import { commandsBefore, feedOf, stepsBefore } from '../views/task-feed.js';

const Named = Type.Object({ id: Type.String() });
const Paged = Type.Object({ page: Type.Optional(Type.String()) });
const Before = Type.Object({ before: Type.String({ pattern: '^\\d{1,15}$' }) });
const Outgoing = Type.Object({
  agent: Type.String(),
  messageId: Type.String(),
  text: Type.String({ minLength: 1 }),
  contextId: Type.Optional(Type.String()),
});

function assertFits<Schema extends TSchema>(schema: Schema, value: unknown): asserts value is Static<Schema> {
  const [problem] = problemsOf(schema, value);
  if (problem) throw errors.invalidParams(problem);
}

export function checked<Schema extends TSchema>(schema: Schema, value: unknown): Static<Schema> {
  assertFits(schema, value);
  return value;
}

async function* feedLines(router: Router, id: string, signal: AbortSignal): AsyncGenerator<string> {
  const lineOf = (line: FeedLine): string => `${JSON.stringify(line)}\n`;
  try {
    for await (const line of feedOf(router, id, signal)) yield lineOf(line);
  } catch (thrown) {
    const error = errorForCaller(thrown, signal, router.log);
    if (error) yield lineOf({ error: { code: error.code, message: error.message } });
  }
}

/** It is exclusive, because a message to a context that asks would answer a question that the operator has not seen. */
async function send(
  router: Router,
  { agent, text, messageId, contextId }: Static<typeof Outgoing>,
): Promise<Sent> {
  try {
    const sent = await router.submit(
      { message: { messageId, role: 'ROLE_USER', parts: [{ text }], ...(contextId && { contextId }) } },
      { agent, exclusive: true },
    );
    return 'task' in sent ? { taskId: sent.task.id } : { reply: blocksOf(sent.message.parts) };
  } catch (error) {
    throw hasCode(error, 'TASK_ID_REQUIRED') || hasCode(error, 'CONTEXT_BUSY')
      ? consoleErrors.contextBusy()
      : error;
  }
}

/** What a page with a session can call. */
export function addRoutes(api: HttpApp, router: Router): void {
  const listings = new Listings(router);

  api.get('/overview', () => listings.overview());
  api.get('/agents', () => listings.agents());
  api.get('/agents/:id/health', async ({ params }): Promise<Health> => {
    const findings = await router.check(checked(Named, params).id);
    return findings.map(({ ok, message }) => ({ ok, message }));
  });
  api.get('/inbox', ({ query }) => listings.inbox(checked(Paged, query).page));
  api.get('/tasks', ({ query }) => listings.tasks(checked(ListQuery, query)));

  // Lines of JSON and not SSE, because an EventSource cannot send the token as a header.
  api.get('/tasks/:id/feed', ({ params, gone }, reply) => {
    const lines = feedLines(router, checked(Named, params).id, gone);
    return reply.type('application/x-ndjson').send(Readable.from(lines, { objectMode: false }));
  });
  api.get('/tasks/:id/timeline', ({ params, query }) =>
    stepsBefore(router, checked(Named, params).id, Number(checked(Before, query).before)),
  );
  api.get('/tasks/:id/commands', ({ params, query }) =>
    commandsBefore(router, checked(Named, params).id, Number(checked(Before, query).before)),
  );
  api.post('/tasks/:id/answer', async ({ params, body }) => {
    await answer(router, checked(Named, params).id, checked(Answer, body));
    return {};
  });
  api.post('/tasks/:id/cancel', async ({ params, gone }) => {
    const { id } = checked(Named, params);
    await router.cancelTask({ id, historyLength: 0 }, { caller: OPERATOR, signal: gone });
    return {};
  });
  api.post('/messages', ({ body }) => send(router, checked(Outgoing, body)));
}
