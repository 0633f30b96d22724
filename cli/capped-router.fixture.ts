import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { answerOf, tempFolder } from '../core/router.fixture.js';
import { commandIn } from './cli.fixture.js';

export const MIB = 1024 * 1024;
const configWith = (plugins, requestSeconds) => `
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
const chunk = (text, artifactId = 'reply') => ({ artifact: { artifactId, parts: [{ text }] }, append: true });
async function* run({ message: { parts: [{ text }] }, signal }) {
  while (text.startsWith('hold') && !existsSync('go')) await sleep(20, undefined, { signal });
  while (text.endsWith('flood')) yield chunk('x'.repeat(4000));
  for (let n = 0; text === 'artifacts' && !signal.aborted; n++) yield chunk('x', String(n));
  for (let n = 0; text === 'long' && n < 2000; n++) yield chunk('x'.repeat(4000));
  while (text === 'long' && !existsSync('go')) await sleep(20, undefined, { signal });
  const [, kind, size] = /(answer|status) of (\\d+)$/.exec(text.slice(0, 100)) ?? [];
  if (kind === 'answer') return yield chunk('x'.repeat(size));
  if (kind === 'status') return yield { status: { state: 'TASK_STATE_COMPLETED', message: 'x'.repeat(size) } };
  yield chunk(String(text.length));
}
export default {
  maxOpenStreams: 500,
  agents: { agent: { backend: { name: 'greedy', run } } },
  plugins: [{ use: 'a2a-inbound', port: 0, agents: ['agent'], requestSeconds: ${requestSeconds}, grpcPort: 0 }, ...${JSON.stringify(plugins)}],
};`;

export const NO_WAIT = { returnImmediately: true, historyLength: 0 };
export const headFor = (length) =>
  `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n`;

/** A router that dies if its heap passes `heapMb`. */
export async function cappedRouter({
  plugins = [],
  home = tempFolder(),
  heapMb = 192,
  requestSeconds = 120,
} = {}) {
  writeFileSync(join(home, 'a2a-router.config.mjs'), configWith(plugins, requestSeconds));
  const router = await commandIn(home, {
    NODE_OPTIONS: `--max-old-space-size=${heapMb} --max-semi-space-size=16`,
  }).start();
  const reasonFor = async (params, method = 'SendMessage') =>
    (await router.client.call(method, params)).error?.data[0].reason;
  const expectAlive = async () => expect(answerOf(await router.client.send('alive'))).toBe('5');
  return Object.assign(router, {
    home,
    reasonFor,
    expectAlive,
    go: () => writeFileSync(join(home, 'go'), ''),
  });
}
