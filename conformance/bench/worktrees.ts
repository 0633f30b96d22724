import { strict as assert } from 'node:assert';
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { type Task, textOf } from '../../core/index.js';
import { Client, sending } from './client.js';
import { type Figure, ratio, sideBySide, timed } from './figures.js';
import { newFolder, pathOf, router } from './processes.js';
import { now } from './servers/script.js';

const TRACKED = 50_000;
const IGNORED = 30_000;
const FILES_PER_FOLDER = 25;

const nameOf = (top: string, n: number): string =>
  join(top, `p${Math.floor(n / 1000)}`, `m${Math.floor(n / FILES_PER_FOLDER)}`, `f${n}.js`);

function sh(cwd: string, script: string): Promise<unknown> {
  return promisify(execFile)('sh', ['-ec', script], { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
}

async function generatedRepository(): Promise<string> {
  const folder = newFolder();
  for (const [top, count] of Object.entries({ src: TRACKED, node_modules: IGNORED })) {
    for (let n = 0; n < count; n++) {
      const file = join(folder, nameOf(top, n));
      if (n % FILES_PER_FOLDER === 0) mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, `export const value = ${n};\n`.repeat(20));
    }
  }
  await sh(
    folder,
    `git init -q; echo node_modules > .gitignore; git -c core.bigFileThreshold=1 add .
    git -c user.name=a -c user.email=a@localhost -c gc.auto=0 commit -qm first; git gc -q`,
  );
  return folder;
}

export async function worktrees(): Promise<Figure[]> {
  const workspace = await generatedRepository();
  const server = await router(
    undefined,
    { backend: { use: pathOf('servers/editing-backend.js'), workspace } },
    [{ use: 'git-worktrees', copy: ['node_modules'] }],
  );
  const client = new Client(server);

  let edits = 0;
  /** The time until the agent's turn, and that from the turn until its patch has arrived. */
  async function edit(contextId: string): Promise<{ ready: number; patch: number }> {
    const began = now();
    const { task } = await client.call<{ task: Task }>(
      'SendMessage',
      sending(nameOf('src', edits++), { contextId }),
    );
    const [turn, patch] = (task.artifacts ?? []).map(({ parts }) => textOf(parts));
    assert.deepEqual(patch?.match(/^\+\w.*/gm), ['+one more'], JSON.stringify(task));
    return { ready: Number(turn) - began, patch: now() - Number(turn) };
  }

  let slowest = 0;
  async function whileAsking<T>(work: Promise<T>): Promise<T> {
    const isDone = work.then(() => true);
    while (!(await Promise.race([isDone, sleep(50, false)])))
      slowest = Math.max(slowest, await timed(() => client.call('ListTasks', { pageSize: 1 })));
    return work;
  }

  let plain = '';
  const making = await sideBySide(3, {
    git() {
      plain = newFolder();
      return timed(() => sh(workspace, `git worktree add -q --detach ${plain}; cp -a node_modules ${plain}`));
    },
    ours: async () => (await whileAsking(edit(`context-${edits}`))).ready,
  });
  const reading = await sideBySide(15, {
    git: () => timed(() => sh(plain, `echo more >> ${nameOf('src', 0)}; git status`)),
    ours: async () => (await edit('context-0')).patch,
  });
  await client.close();
  await server.stop();
  return [
    ratio('A ready worktree, to `git worktree add` and `cp -a`', making.ours, making.git, 'ms', {
      atMost: 1.2,
    }),
    ratio('A one-line patch, to `git status`', reading.ours, reading.git, 'ms', { atMost: 2 }),
    {
      what: 'The slowest other call while a worktree is made',
      from: 'in ms',
      value: slowest,
      target: { atMost: 250 },
    },
  ];
}
