import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex, processesOf } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, statusTextOf } from '../../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../../index.js';
import { PIXEL } from '../app-server/codex.fixture.js';

const mine = { contextId: 'c' };
const optionsFor = ({ workspace, env }, options) => ({ bin: CODEX_BIN, workspace, env, ...options });

async function cliOn(rig, options) {
  return {
    ...rig,
    ...(await startRouter(
      { backend: codexCli(optionsFor(rig, options)) },
      { stateDir: join(rig.root, 'state') },
    )),
  };
}

test.each([
  [{ sandbox: 'workspace-write' }, [], true],
  [{}, ['sandbox_mode = "workspace-write"'], true],
  [{ sandbox: 'read-only' }, ['sandbox_mode = "danger-full-access"'], false],
  [{}, [], false],
])(
  'with %j and %j a context remembers, and keeps its sandbox on every turn',
  async (options, settings, writes) => {
    const { send, workspace } = await cliOn(await offlineCodex({ settings }), options);
    await send('$ touch first', mine);
    await send('$ touch second', mine);
    const task = await send('--help', mine);
    expect(answerOf(task)).toBe('$ touch first | $ touch second | --help');
    expect(task.metadata.usage.totalTokens).toBe(15);
    expect(['first', 'second'].map((name) => existsSync(join(workspace, name)))).toEqual([writes, writes]);
  },
);

test('images reach the model in new and resumed contexts, and an output schema is checked', async () => {
  const { send, model } = await cliOn(await offlineCodex({ script: (_, reply) => reply.say('{"n":1}') }));
  const parts = [{ text: 'look' }, { raw: PIXEL, filename: 'a, b.png' }];
  await send('', { ...mine, parts });
  const task = await send('', {
    ...mine,
    parts,
    metadata: { 'urn:a2a-router:output-schema:v1': { type: 'object' } },
  });
  expect(
    model.requests.map(({ body }) => JSON.stringify(body.input).split('"input_image"').length - 1),
  ).toEqual([1, 2]);
  expect([task.artifacts[1].parts[0].data, model.requests[1].body.text.format.schema]).toEqual([
    { n: 1 },
    { type: 'object' },
  ]);
});

test('a cancel ends the command and leaves no process, and the context goes on', async () => {
  const rig = await offlineCodex();
  const { submit, send, cancel, workspace } = await cliOn(rig, { sandbox: 'workspace-write' });
  const { id } = await submit('$ touch began; sleep 40', mine);
  await expect.poll(() => existsSync(join(workspace, 'began'))).toBe(true);
  expect(statusTextOf(await cancel(id))).toBe('The task was canceled.');
  expect(processesOf(rig)).toEqual([]);
  expect(answerOf(await send('next', mine))).toMatch(/sleep 40 \| next$/);
});

test('a thread that is gone is told as lost history', async () => {
  const { send, home, writeHome } = await cliOn(await offlineCodex());
  await send('one', mine);
  rmSync(home, { recursive: true });
  await writeHome();
  const task = await send('two', mine);
  expect([task.metadata.historyLost, answerOf(task)]).toEqual([
    true,
    expect.stringMatching(/were lost.*two$/s),
  ]);
});

test.each([
  [401, 'provider_unauthorized'],
  [429, 'provider_rate_limited'],
])('a provider that answers %i is named', async (status, errorCode) => {
  const { send } = await cliOn(await offlineCodex({ script: (_, reply) => reply.refuse(status) }));
  expect((await send('a')).metadata.errorCode).toBe(errorCode);
});

describe('as a fallback', () => {
  /** The real Codex, whose app-server does not start while the file `broken` exists. */
  async function withFallback() {
    const rig = await offlineCodex();
    const [bin, broken] = [join(rig.root, 'codex'), join(rig.root, 'broken')];
    writeFileSync(
      bin,
      `#!/bin/sh\n[ "$1" = app-server ] && [ -e ${broken} ] && exit 2\nexec ${CODEX_BIN} "$@"\n`,
      { mode: 0o755 },
    );
    const options = optionsFor(rig, { bin });
    const start = () =>
      startRouter(
        { backend: codexAppServer(options), fallback: codexCli(options) },
        { stateDir: join(rig.root, 'state') },
      );
    return { start, breakIt: () => writeFileSync(broken, ''), mend: () => rmSync(broken) };
  }

  test('takes a new context while the app-server does not start, says so, and keeps it', async () => {
    const { start, breakIt, mend } = await withFallback();
    breakIt();
    const { send } = await start();
    expect(await send('one', mine)).toMatchObject({
      status: { state: 'TASK_STATE_COMPLETED' },
      metadata: { fallback: 'codex-cli' },
    });
    mend();
    const task = await send('two', mine);
    expect([answerOf(task), task.metadata.fallback]).toEqual(['one | two', 'codex-cli']);
    expect((await send('new')).metadata.fallback).toBeUndefined();
  });

  test('does not take a context that has a thread', async () => {
    const { start, breakIt } = await withFallback();
    const first = await start();
    await first.send('one', mine);
    await first.router.stop();
    breakIt();
    expect((await (await start()).send('two', mine)).metadata).toMatchObject({
      errorCode: 'codex_did_not_start',
    });
  });
});
