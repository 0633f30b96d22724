import { strict as assert } from 'node:assert';
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { linesOf } from '../../core/control/index.js';
import { writeOfflineHome } from '../codex/offline-home.js';
import { startScriptedModel } from '../model/scripted-model.js';
import { Client } from './client.js';
import { type Figure, ratio, sideBySide, timed } from './figures.js';
import { newFolder, router } from './processes.js';

const PROMPT = 'hello';
/** Codex works on for a moment after a turn, which would slow the next measurement. */
const PAUSE_MS = 150;

interface Place {
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** `codex app-server` with nothing in between. */
async function direct(place: Place, settings: object = {}) {
  const child = spawn('codex', ['app-server'], { ...place, stdio: ['pipe', 'pipe', 'ignore'] });
  const messages = new EventEmitter();
  createInterface({ input: child.stdout }).on('line', (line) => {
    const { method, id, result, params } = JSON.parse(line) as Record<string, unknown>;
    messages.emit(String(method ?? id), params ?? result);
  });
  let id = 0;
  const request = async <T>(method: string, params: object): Promise<T> => {
    child.stdin.write(`${JSON.stringify({ id: ++id, method, params })}\n`);
    return ((await once(messages, String(id))) as [T])[0];
  };
  await request('initialize', {
    clientInfo: { name: 'bench', version: '0' },
    capabilities: { experimentalApi: true },
  });
  return {
    newThread: async () =>
      (await request<{ thread: { id: string } }>('thread/start', { approvalPolicy: 'never', ...settings }))
        .thread.id,
    async turn(threadId: string): Promise<void> {
      const completed = once(messages, 'turn/completed') as Promise<
        [{ turn: { items: { text: string }[] } }]
      >;
      await request('turn/start', { threadId, input: [{ type: 'text', text: PROMPT }] });
      assert.equal((await completed)[0].turn.items.at(-1)?.text, PROMPT);
    },
    async stop(): Promise<void> {
      child.stdin.end();
      await once(child, 'exit');
    },
  };
}

/** The time is that up to `turn.completed`, without the exit. */
async function exec(place: Place, threadId?: string): Promise<{ ms: number; threadId: string }> {
  const began = performance.now();
  const args = ['exec', '--json', '--skip-git-repo-check', ...(threadId ? ['resume', threadId] : []), PROMPT];
  const child = spawn('codex', args, { ...place, stdio: ['ignore', 'pipe', 'ignore'] });
  const exited = once(child, 'exit');
  const seen = { ms: NaN, threadId: '', answer: '' };
  for await (const line of linesOf(child.stdout)) {
    const event = JSON.parse(line) as { type: string; thread_id?: string; item?: { text?: string } };
    seen.threadId = event.thread_id ?? seen.threadId;
    seen.answer = event.item?.text ?? seen.answer;
    if (event.type === 'turn.completed') seen.ms = performance.now() - began;
  }
  await exited;
  assert.equal(seen.answer, PROMPT);
  return seen;
}

/** The settings with which the router opens a thread, overheard on their way to Codex. */
async function routersSettings({ cwd: workspace, env }: Place): Promise<object> {
  const folder = newFolder();
  const [bin, heard] = [join(folder, 'codex'), join(folder, 'heard')];
  writeFileSync(bin, '#!/bin/sh\ntee -a "$HEARD" | codex "$@"\n', { mode: 0o700 });
  const backend = { use: 'codex-app-server', workspace, bin, env: { ...env, HEARD: heard } };
  const server = await router(newFolder(), { backend });
  await new Client(server).send(PROMPT);
  await server.stop();
  const requests = readFileSync(heard, 'utf8').trim().split('\n');
  const { params } = JSON.parse(requests.findLast((line) => line.includes('"thread/start"')) ?? '') as {
    params: { permissions: string; config: object };
  };
  return { permissions: params.permissions, config: params.config };
}

export async function codex(): Promise<Figure[]> {
  const model = await startScriptedModel(({ prompt }, reply) => reply.say(prompt));
  const workspace = newFolder();
  const home = () => writeOfflineHome({ home: newFolder(), modelUrl: model.url });
  const place = async (): Promise<Place> => ({
    cwd: workspace,
    env: { PATH: process.env.PATH, HOME: newFolder(), ...(await home()) },
  });

  const server = await router(newFolder(), {
    backend: { use: 'codex-app-server', workspace, env: await home() },
  });
  const [deniedPlace, execPlace] = [await place(), await place()];
  const denied = await direct(deniedPlace, await routersSettings(deniedPlace));
  const bare = await direct(await place());
  const client = new Client(server);

  const [deniedThread, bareThread, { threadId }] = [
    await denied.newThread(),
    await bare.newThread(),
    await exec(execPlace),
  ];
  const next = await sideBySide(
    41,
    {
      routed: () => timed(() => client.send(PROMPT, PROMPT, { contextId: 'one' })),
      denied: () => timed(() => denied.turn(deniedThread)),
      bare: () => timed(() => bare.turn(bareThread)),
      exec: async () => (await exec(execPlace, threadId)).ms,
    },
    PAUSE_MS,
  );
  const first = await sideBySide(
    41,
    {
      routed: () => timed(() => client.send(PROMPT)),
      denied: () => timed(async () => denied.turn(await denied.newThread())),
      bare: () => timed(async () => bare.turn(await bare.newThread())),
    },
    PAUSE_MS,
  );
  await Promise.all([server.stop(), denied.stop(), bare.stop(), model.close()]);
  return [
    ...Object.entries({ 'A follow-up': next, 'A new context': first }).flatMap(([what, ms]) => [
      ratio(`${what}, to Codex driven directly and denied the same files`, ms.routed, ms.denied, 'ms', {
        atMost: 1.1,
      }),
      ratio(`${what}, to Codex driven directly and denied nothing`, ms.routed, ms.bare, 'ms', {
        atMost: 1.1,
      }),
    ]),
    ratio('A follow-up by `codex exec`, to one by the router', next.exec, next.routed, 'ms', { atLeast: 3 }),
  ];
}
