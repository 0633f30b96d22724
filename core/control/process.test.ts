import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test, vi } from 'vitest';
import { assertOutOfReach } from '../../adapters/kits/agent/index.js';
import { addGatewayKeys } from '../../plugins/standard/index.js';
import { ControlClient } from '../index.js';
import { createRouter } from '../../index.js';
import { deferred } from './index.js';
import { readStoredTasks } from './stored-tasks.js';
import { collect, echoBackend, message, startRouter, streamedAnswer, tempFolder } from '../router.fixture.js';

const modeOf = (path) => statSync(path).mode & 0o777;

describe('the state folder', () => {
  test('and all in it are private', async () => {
    const { stateDir, send } = await startRouter(
      { backend: echoBackend() },
      { stateDir: join(tempFolder(), 'new') },
    );
    await send('a');
    expect(modeOf(stateDir)).toBe(0o700);
    expect(new Set(readdirSync(stateDir).map((name) => modeOf(join(stateDir, name))))).toEqual(
      new Set([0o600, 0o700]),
    );
  });

  test('keeps its mode if it holds the files of others', async () => {
    const stateDir = tempFolder();
    writeFileSync(join(stateDir, 'notes.txt'), '');
    chmodSync(stateDir, 0o755);
    await startRouter({ backend: echoBackend() }, { stateDir });
    expect(modeOf(stateDir)).toBe(0o755);
  });

  test('refuses a second router, naming the first, which goes on', async () => {
    const { stateDir } = await startRouter({ backend: echoBackend() });
    await expect(startRouter({ backend: echoBackend() }, { stateDir })).rejects.toThrow(
      new RegExp(`in use by the router with process id ${process.pid}.*a2a-router stop`),
    );
    expect(await new ControlClient(stateDir).info()).toMatchObject({ pid: process.pid });
  });

  test('is let go when a start fails, and what had started is stopped', async () => {
    const stop = vi.fn();
    const stateDir = tempFolder();
    const plugins = [{ name: 'broken', start: () => Promise.reject(new Error('no luck')) }];
    await expect(startRouter({ backend: echoBackend({ stop }) }, { stateDir, plugins })).rejects.toThrow(
      'plugins[0] ("broken") failed to start: no luck',
    );
    expect(stop).toHaveBeenCalledOnce();
    await startRouter({ backend: echoBackend() }, { stateDir });
  });

  test('is refused within reach of an agent, also through a link, and leaves nothing there', async () => {
    const [workspace, elsewhere] = [tempFolder(), tempFolder()];
    symlinkSync(workspace, join(elsewhere, 'link'));
    const backend = echoBackend({ start: (host) => assertOutOfReach(host, [workspace]) });
    const starting = createRouter({
      stateDir: join(elsewhere, 'link', 'state'),
      agents: { agent: { backend } },
    });
    await expect(starting).rejects.toMatchObject({ code: 'WITHIN_AGENT_REACH' });
    expect(readdirSync(workspace)).toEqual([]);
  });
});

describe('the database', () => {
  const written = (sql) => (file) => new Database(file).exec(sql).close();

  test.each([
    ['of a newer format', written('PRAGMA user_version = 999'), /has format 999.*Upgrade a2a-router/],
    ['of another program', written('CREATE TABLE notes (text)'), /another program/],
    [
      'that is no database',
      (file) => writeFileSync(file, 'just some text, and enough of it'),
      /not a database/,
    ],
  ])('%s is refused and left untouched', async (_, write, complaint) => {
    const stateDir = tempFolder();
    const file = join(stateDir, 'tasks.sqlite3');
    write(file);
    const before = readFileSync(file);
    await expect(startRouter({ backend: echoBackend() }, { stateDir })).rejects.toThrow(complaint);
    expect(readFileSync(file)).toEqual(before);
  });

  test('can be read while no router runs', async () => {
    const { router, stateDir, send } = await startRouter({ backend: echoBackend() });
    const task = await send('a');
    await router.stop();
    expect(
      await readStoredTasks(stateDir, (queries) => queries.getTask({ id: task.id }), {
        show: addGatewayKeys,
      }),
    ).toEqual(task);
  });
});

describe('the private socket', () => {
  test.each(['state', 'long-'.repeat(30)])(
    'in %s serves the operator until it stops the router',
    async (name) => {
      const { router, stateDir } = await startRouter(
        { backend: echoBackend() },
        { stateDir: join(tempFolder(), name) },
      );
      const client = new ControlClient(stateDir);
      const text = 'line one\nline two \u2028 é';
      expect(streamedAnswer(await collect(client.stream({ message: message(text) }, 'agent')))).toBe(text);
      await expect(client.getTask({ id: 'none' })).rejects.toMatchObject({ code: 'TASK_NOT_FOUND' });

      await client.stop();
      await router.stopped;
      expect(await client.info()).toBeUndefined();
      expect(existsSync(join(stateDir, 'router.sock'))).toBe(false);
    },
  );
});

test('a stop that comes while the router starts waits for it, and stops it', async () => {
  const [starting, go] = [deferred(), deferred()];
  const start = () => {
    starting.resolve();
    return go.promise;
  };
  const stateDir = tempFolder();
  const started = startRouter({ backend: echoBackend({ start }) }, { stateDir });
  await starting.promise;
  const stopping = new ControlClient(stateDir).stop();
  go.resolve();
  await stopping;
  await expect((await started).send('a')).rejects.toMatchObject({ code: 'ROUTER_STOPPING' });
});

test('secrets reach neither a child process nor the log', async () => {
  vi.stubEnv('MY_TOKEN', 'a-secret-value');
  vi.stubEnv('COPY', 'Bearer a-secret-value');
  vi.stubEnv('HERMES_A2A_TOKEN', 'short');
  let environment;
  const start = (host) => {
    environment = host.childEnvironment();
    host.log.error({ err: new Error(`refused ${host.secret('MY_TOKEN')}`) }, 'failed');
  };
  const { logLines } = await startRouter({ backend: echoBackend({ secrets: ['MY_TOKEN'], start }) });

  expect(
    Object.keys(environment).filter((name) => /^(MY_TOKEN|COPY|HERMES_A2A_TOKEN|PATH)$/.test(name)),
  ).toEqual(['PATH']);
  expect(logLines.join()).toContain('refused [secret]');
  expect(logLines.join()).not.toContain('a-secret-value');
});
