import { strict as assert } from 'node:assert';
import { linesOf } from '../../core/control/index.js';
import { type Figure, median, ratio, sideBySide } from './figures.js';
import { configIn, ECHO, end, launch, MAIN, megabytesOf, newFolder, router, toExit } from './processes.js';

const HANDSHAKE = [
  {
    id: 1,
    method: 'initialize',
    params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'bench', version: '0' } },
  },
  { method: 'notifications/initialized' },
  { id: 2, method: 'tools/list' },
];

/** Measures a process from its spawn to the line that holds `word`, and notes its memory then. */
async function until(word: string, args: string[], memory: number[]): Promise<number> {
  const began = performance.now();
  const child = launch(args);
  child.stdin?.write(
    HANDSHAKE.map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`).join(''),
  );
  for await (const line of child.stdout ? linesOf(child.stdout) : []) {
    if (!line.includes(word)) continue;
    const ms = performance.now() - began;
    memory.push(megabytesOf(child));
    await end(child);
    return ms;
  }
  return assert.fail(`${args.join(' ')} never said ${word}.`);
}

export async function commands(): Promise<Figure[]> {
  const folder = newFolder();
  const server = await router(folder);
  const config = ['--config', configIn(folder)];
  const { node, ...ms } = await sideBySide(31, {
    '`send`': () => toExit('hello', [MAIN, 'send', 'agent', 'hello', ...config]),
    '`tasks`': () => toExit('completed', [MAIN, 'tasks', ...config]),
    node: () => toExit('ready', ['-e', 'console.log("ready")']),
  });
  await server.stop();
  return Object.entries(ms).map(([name, time]) =>
    ratio(`${name}, to a bare \`node\``, time, node, 'ms', { atMost: 3 }),
  );
}

export async function relay(): Promise<Figure[]> {
  const folder = newFolder();
  const server = await router(folder, { backend: ECHO }, [{ use: 'mcp-outbound', agents: ['agent'] }]);
  const memory = { relay: [], node: [] };
  const ms = await sideBySide(31, {
    relay: () => until('"name":"agent_chat"', [MAIN, 'mcp', '--config', configIn(folder)], memory.relay),
    node: () => until('ready', ['-e', 'console.log("ready"); process.stdin.resume()'], memory.node),
  });
  await server.stop();
  return [
    ratio('`mcp` from spawn to tool list, to a bare `node`', ms.relay, ms.node, 'ms', { atMost: 2 }),
    ratio('Its memory, to that of a bare `node`', median(memory.relay), median(memory.node), 'MB', {
      atMost: 1.3,
    }),
  ];
}
