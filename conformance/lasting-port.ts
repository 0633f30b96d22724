import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** For a server that has to come back at its address. No system hands out ports this low, so none is taken meanwhile. */
export async function lastingPort(): Promise<number> {
  const port = randomInt(20_000, 32_000);
  const server = createServer();
  const isFree = await once(server.listen(port, '127.0.0.1'), 'listening').catch(() => false);
  await new Promise((closed) => server.close(closed));
  return isFree ? port : lastingPort();
}
