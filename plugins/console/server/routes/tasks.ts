import { Readable } from 'node:stream';
import { errorForCaller, type HttpApp } from '../../../../adapters/kits/http/index.js';
import { OPERATOR, type Router, Type } from '../../../../core/index.js';
import type { FeedLine } from '../../api/index.js';
import { answer, Answer } from '../../views/requests.js';
import { feedOf, stepsBefore } from '../../views/task-feed.js';
import { checked, Named } from './checked.js';

const Before = Type.Object({ before: Type.String({ pattern: '^\\d{1,15}$' }) });

async function* feedLines(router: Router, id: string, signal: AbortSignal): AsyncGenerator<string> {
  const lineOf = (line: FeedLine): string => `${JSON.stringify(line)}\n`;
  try {
    for await (const line of feedOf(router, id, signal)) yield lineOf(line);
  } catch (thrown) {
    const error = errorForCaller(thrown, signal, router.log);
    if (error) yield lineOf({ error: { code: error.code, message: error.message } });
  }
}

export function addTaskRoutes(api: HttpApp, router: Router): void {
  // Lines of JSON and not SSE, because an EventSource cannot send the token as a header.
  api.get('/tasks/:id/feed', ({ params, gone }, reply) => {
    const lines = feedLines(router, checked(Named, params).id, gone);
    return reply.type('application/x-ndjson').send(Readable.from(lines, { objectMode: false }));
  });
  api.get('/tasks/:id/timeline', ({ params, query }) =>
    stepsBefore(router, checked(Named, params).id, Number(checked(Before, query).before)),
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
}
