import { strict as assert } from 'node:assert';
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { linesOf } from '../../core/index.js';
import { writeOfflineHome } from '../codex/offline-home.js';
import { startScriptedModel } from '../codex/scripted-model.js';
import { Client } from './client.js';
import { type Figure, ratio, sideBySide, timed } from './figures.js';
import { newFolder, router } from './processes.js';

const PROMPT = 'hello';

interface Place {
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** `codex app-server` with nothing in between. */
async function direct(place: Place) {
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
  await request('initialize', { clientInfo: { name: 'bench', version: '0' } });
  return {
    newThread: async () =>
      (await request<{ thread: { id: string } }>('thread/start', { approvalPolicy: 'never' })).thread.id,
    async turn(threadId: string): Promise<void> {
      const completed = once(messages, 'turn/completed') as Promise<
        [{ turn: { items: { text: string }[] } }]
      >;
      await request('turn/start', { threadId, input: [{ type: 'text', text: PROMPT }] });
      assert.equal((await completed)[0].turn.items.at(-1)?.text, PROMPT);
    },
    stop: () => Promise.all([once(child, 'exit'), child.stdin.end()]),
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

export async function codex(): Promise<Figure[]> {
  const model = await startScriptedModel(({ prompt }, reply) => reply.say(prompt));
  const workspace = newFolder();
  const home = () => writeOfflineHome({ home: newFolder(), modelUrl: model.url });
  const place = async (): Promise<Place> => ({
    cwd: workspace,
    env: { PATH: process.env.PATH, HOME: newFolder(), ...(await home()) },
  });

  const server = await router(newFolder(), { use: 'codex-app-server', workspace, env: await home() });
  const [client, bare, execPlace] = [new Client(server), await direct(await place()), await place()];
  const [thread, execThread] = [await bare.newThread(), (await exec(execPlace)).threadId];
  const followUp = await sideBySide(41, {
    router: () => timed(() => client.send(PROMPT, PROMPT, { contextId: 'one' })),
    direct: () => timed(() => bare.turn(thread)),
    exec: async () => (await exec(execPlace, execThread)).ms,
  });
  const first = await sideBySide(41, {
    router: () => timed(() => client.send(PROMPT)),
    direct: () => timed(async () => bare.turn(await bare.newThread())),
  });
  await Promise.all([server.stop(), bare.stop(), model.close()]);
  return [
    ratio('A follow-up turn, to Codex driven directly', followUp.router, followUp.direct, 'ms', {
      atMost: 1.1,
    }),
    ratio('A new context, to Codex driven directly', first.router, first.direct, 'ms', { atMost: 1.1 }),
    ratio('A follow-up by `codex exec`, to one by the router', followUp.exec, followUp.router, 'ms', {
      atLeast: 3,
    }),
  ];
}
