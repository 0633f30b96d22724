import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { appServersOf, CODEX_BIN, offlineCodex, processesOf } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { RouterError } from '../../core/index.js';
import { aborted, answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import * as adapters from '../index.js';
import { serveCodex, serveOn } from './app-server/codex.fixture.js';
import { endDetachedCodex } from './app-server/index.js';

const KILLABLE_ROUTER = fileURLToPath(new URL('killable-router.fixture.mjs', import.meta.url));
const sleepers = (rig) => processesOf(rig).filter(({ command }) => command.startsWith('sleep 40'));

test.each(['codexAppServer', 'codexCli'])(
  "after %s is killed with its router, the next start removes the sandbox's folders",
  async (factory) => {
    const rig = await offlineCodex();
    const { workspace, env } = rig;
    const stateDir = join(rig.root, 'state');
    const options = { bin: CODEX_BIN, workspace, env, sandbox: 'workspace-write' };
    const args = [KILLABLE_ROUTER, stateDir, factory, JSON.stringify(options), '$ sleep 40'];
    const child = spawn(process.execPath, args, { stdio: 'inherit' });
    onTestFinished(() => child.kill('SIGKILL'));
    await expect.poll(() => sleepers(rig)).not.toEqual([]);
    // As at a power cut, none of them gets to tidy up.
    child.kill('SIGSTOP');
    const all = processesOf(rig);
    for (const signal of ['SIGSTOP', 'SIGKILL']) for (const { pid } of all) signalIfThere(pid, signal);
    child.kill('SIGKILL');
    await once(child, 'exit');
    expect(readdirSync(workspace)).toContain('.git');

    await startRouter({ backend: adapters[factory](options) }, { stateDir });
    expect(readdirSync(workspace)).toEqual([]);
  },
);

function signalIfThere(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch {
    // It went with its parent.
  }
}

test("a Codex that is killed leaves none of the sandbox's folders", async () => {
  const { submit, reach, rig, workspace } = await serveCodex({ sandbox: 'workspace-write' });
  const { id } = await submit('$ sleep 40');
  await expect.poll(() => sleepers(rig)).not.toEqual([]);
  process.kill(appServersOf(rig)[0].pid, 'SIGKILL');
  await reach(id, 'FAILED');
  expect(readdirSync(workspace)).toEqual([]);
});

test('the next router takes up the sub-agent and the command of a detached turn that had ended', async () => {
  let root;
  const script = async ({ threadId, toolOutputs }, reply) => {
    root ??= threadId;
    if (threadId !== root) {
      if (toolOutputs.length > 0) return reply.say('done');
      await restarted.promise;
      return reply.command('sleep 1; touch late', { login: false });
    }
    if (toolOutputs.length === 0) return reply.command('sleep 40', { login: false, yield_time_ms: 250 });
    return toolOutputs.length === 1 ? reply.spawnAgent('helper') : reply.say('over');
  };
  const restarted = deferred();
  const options = { sandbox: 'workspace-write', detached: true };
  const first = await serveCodex(options, { script });
  onTestFinished(() => endDetachedCodex(first.stateDir));
  const { id } = await first.submit('delegate');
  await expect.poll(async () => statusTextOf(await first.get(id))).toBe('Waiting for sub-agents.');
  await first.router.stop();

  const { reach, rig, workspace } = await serveOn(first.rig, options);
  restarted.resolve();
  const task = await reach(id, 'COMPLETED');
  expect([answerOf(task), sleepers(rig), readdirSync(workspace)]).toEqual(['over', [], ['late']]);
});

test('a turn whose sub-agent was stopped with the router has not completed', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    if (prompt !== 'delegate') return reply.command('sleep 40', { login: false });
    return toolOutputs.length > 0 ? reply.say('over') : reply.spawnAgent('helper');
  };
  const first = await serveCodex({}, { script });
  const { id } = await first.submit('delegate');
  await expect.poll(async () => statusTextOf(await first.get(id))).toBe('Waiting for sub-agents.');
  await expect.poll(() => sleepers(first.rig)).not.toEqual([]);
  await first.router.stop();
  const { reach } = await serveOn(first.rig);
  expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(/^TURN_INTERRUPTED/);
});

test.each([
  ['lives', () => {}],
  ['has gone too', endDetachedCodex],
])(
  'a cancel that comes after a detached turn has completed keeps the answer, if Codex %s',
  async (_, then) => {
    const first = await serveCodex({ detached: true });
    onTestFinished(() => endDetachedCodex(first.stateDir));
    const { id } = await first.submit('hold');
    await expect.poll(async () => answerOf(await first.get(id))).toBe('before ');
    const { codexThreadId } = (await first.get(id)).metadata;
    await first.router.stop();
    first.release('hold');
    await expect.poll(() => first.recordOf(codexThreadId)).toContain('task_complete');
    await then(first.stateDir);

    // The first look at the record learns nothing until the cancel has come.
    const backend = adapters.codexAppServer({
      bin: CODEX_BIN,
      workspace: first.workspace,
      env: first.env,
      detached: true,
    });
    const recover = backend.recover.bind(backend);
    const looking = deferred();
    backend.recover = async function* (turn) {
      if (turn.signal.aborted) return yield* recover(turn);
      looking.resolve();
      await aborted(turn.signal);
      throw new RouterError('NOT_YET', 'Nothing is known yet.', { outcome: 'unknown' });
    };
    const { cancel, reach } = await startRouter({ backend }, { stateDir: first.stateDir });
    await looking.promise;
    await cancel(id).catch(() => {});
    expect(answerOf(await reach(id, 'COMPLETED'))).toBe('before after');
  },
);
