import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A webhook on loopback. `respond` may answer a call by itself, and says so by returning something. */
export async function receiver(respond = () => undefined) {
  const hook = { calls: 0, taken: [] };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body || respond(response, ++hook.calls, body)) return;
    hook.taken.push({ body, headers: request.headers });
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  const word = ({ body }) =>
    body.artifactUpdate?.artifact.parts[0].text ??
    body.statusUpdate?.status.state.slice('TASK_STATE_'.length);
  return Object.assign(hook, { port, url: `http://127.0.0.1:${port}/`, words: () => hook.taken.map(word) });
}
