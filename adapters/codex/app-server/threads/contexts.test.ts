import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { appServersOf, CODEX_BIN, offlineCodex } from '../../../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, statusTextOf } from '../../../../core/router.fixture.js';
import { serveCodex, serveOn } from '../codex.fixture.js';
import { codexAppServer } from '../index.js';

const mine = { contextId: 'my own context' };

test("a follow-up in a caller's own context remembers, also after a restart, and keeps its sandbox", async () => {
  const first = await serveCodex({ sandbox: 'workspace-write' });
  expect((await first.send('one', mine)).contextId).toBe(mine.contextId);
  expect(answerOf(await first.send('two', mine))).toBe('one | two');
  await first.router.stop();

  const { send, workspace } = await serveOn(first.rig, { sandbox: 'workspace-write' });
  expect(answerOf(await send('three', mine))).toBe('one | two | three');
  await send('$ touch written', mine);
  expect(existsSync(join(workspace, 'written'))).toBe(true);
  expect(answerOf(await send('fresh'))).toBe('fresh');
});

test('a sandbox that was narrowed applies to older contexts too', async () => {
  const first = await serveCodex({ sandbox: 'danger-full-access' });
  await first.send('one', mine);
  await first.router.stop();
  const { send, workspace } = await serveOn(first.rig, { sandbox: 'read-only' });
  expect(answerOf(await send('$ touch written', mine))).toMatch(/Read-only|not permitted/);
  expect(existsSync(join(workspace, 'written'))).toBe(false);
});

test('if the thread is gone, the context goes on in a new one, and caller and model are told once', async () => {
  const first = await serveCodex();
  const { codexThreadId } = (await first.send('one', mine)).metadata;
  await first.router.stop();
  rmSync(first.home, { recursive: true });
  await first.writeHome();

  const { send, model } = await serveOn(first.rig);
  const task = await send('two', mine);
  expect(answerOf(task)).toBe('two');
  expect(statusTextOf(task)).toMatch(/earlier conversation .* is gone/);
  expect(task.metadata.historyLost).toBe(true);
  expect(task.metadata.codexThreadId).not.toBe(codexThreadId);
  expect(JSON.stringify(model.requests.at(-1).body.input)).toContain(
    'earlier messages of this conversation were lost',
  );

  const next = await send('three', mine);
  expect([answerOf(next), next.metadata.historyLost]).toEqual(['two | three', undefined]);
});

test('messages to one context run in order with their own answers, beside other contexts, in one Codex', async () => {
  const { submit, reach, get, release, rig } = await serveCodex();
  const first = await submit('hold first', mine);
  const [second, other] = await Promise.all([submit('second', mine), submit('hold other')]);
  for (const { id } of [first, other]) await expect.poll(async () => answerOf(await get(id))).toBe('before ');
  expect((await get(second.id)).status.state).toBe('TASK_STATE_SUBMITTED');
  expect(appServersOf(rig)).toHaveLength(1);

  release('hold first');
  expect(answerOf(await reach(second.id, 'COMPLETED'))).toBe('hold first | second');
  expect(answerOf(await get(first.id))).toBe('before after');
});

test('the same messageId runs one turn, also concurrently and after a restart', async () => {
  const first = await serveCodex();
  const tasks = await Promise.all([1, 2, 3, 4, 5].map(() => first.send('once', { messageId: 'm' })));
  await first.router.stop();
  const { send, turnsOf } = await serveOn(first.rig);
  tasks.push(await send('once', { messageId: 'm' }));

  expect(tasks).toEqual(Array(6).fill(tasks[0]));
  expect(turnsOf('once')).toBe(1);
  await expect(send('other', { messageId: 'm' })).rejects.toThrow('already used for a different message');
});

describe('a thread', () => {
  /** Another Codex on the same home, which continues `threadId` whenever it is sent a message. */
  async function anotherCodex({ workspace, env }, threadId) {
    const backend = codexAppServer({ bin: CODEX_BIN, workspace, env });
    const run = backend.run.bind(backend);
    backend.run = (turn) => run({ ...turn, saved: { context: { threadId, hasHistory: true } } });
    return startRouter({ backend });
  }

  test.each([{ idleSeconds: 0.2 }, { maxIdleThreads: 0 }])(
    'is released with %o, is busy while its owner holds it, and goes on afterwards',
    async (options) => {
      const { send, rig } = await serveCodex(options);
      const owner = await anotherCodex(rig, (await send('one', mine)).metadata.codexThreadId);
      await expect.poll(async () => answerOf(await owner.send('by hand'))).toBe('one | by hand');

      const refused = await send('two', mine);
      expect(refused.metadata).toMatchObject({ errorCode: 'codex_thread_busy', retryable: true });
      expect(statusTextOf(refused)).toMatch(/open in another Codex. Close it there/);
      await owner.router.stop();
      expect(answerOf(await send('three', mine))).toBe('one | by hand | three');
    },
  );

  test('is held while it is warm', async () => {
    const { send, rig } = await serveCodex();
    const owner = await anotherCodex(rig, (await send('one', mine)).metadata.codexThreadId);
    expect((await owner.send('by hand')).metadata.errorCode).toBe('codex_thread_busy');
  });

  test('that is released after every turn takes quick follow-ups', async () => {
    const { send } = await serveCodex({ idleSeconds: 0 });
    const tasks = await Promise.all(['a', 'b', 'c', 'd'].map((text) => send(text, mine)));
    expect(tasks.map((task) => answerOf(task).split(' | ').length).sort()).toEqual([1, 2, 3, 4]);
  });

  test('that was archived is taken out again', async () => {
    const first = await serveCodex();
    const { codexThreadId } = (await first.send('one', mine)).metadata;
    await first.router.stop();
    first.codex(['archive', codexThreadId]);
    expect(answerOf(await (await serveOn(first.rig)).send('two', mine))).toBe('one | two');
  });
});

describe('what Codex can reach', () => {
  test.each([
    ['no setting', () => [], 'read-only', false],
    ['a sandbox_mode', () => ['sandbox_mode = "workspace-write"'], 'workspace-write', true],
    [
      'a trusted project',
      (workspace) => [`projects."${workspace}".trust_level = "trusted"`],
      'workspace-write',
      true,
    ],
  ])("the sandbox follows the user's Codex with %s, also on resume", async (_, settings, sandbox, writes) => {
    const rig = await offlineCodex();
    await rig.writeHome({ settings: settings(rig.workspace) });
    const { router, send } = await serveOn(rig, { idleSeconds: 0 });
    await send('one', mine);
    await send('$ touch written', mine);
    expect(router.facts().Sandbox).toBe(`${sandbox} (your Codex setting)`);
    expect(existsSync(join(rig.workspace, 'written'))).toBe(writes);
  });

  test("a writing sandbox leaves the user's Codex config as it was", async () => {
    const rig = await offlineCodex();
    execFileSync('git', ['init', '-q', rig.workspace]);
    const config = () => readFileSync(join(rig.home, 'config.toml'), 'utf8');
    const before = config();
    const { send } = await serveOn(rig, { sandbox: 'workspace-write', idleSeconds: 0 });
    await send('one', mine);
    await send('two', mine);
    expect(config()).toBe(before);
  });

  test('state in a workspace or a further root that Codex may write is refused; in a read-only one it is not', async () => {
    const rig = await offlineCodex();
    const refusal = /state \(.*\) lies in .* Set stateDir or A2A_ROUTER_STATE_DIR/;
    await expect(serveOn(rig, { workspace: rig.root, sandbox: 'workspace-write' })).rejects.toThrow(refusal);
    await rig.writeHome({ settings: [`sandbox_workspace_write.writable_roots = ["${rig.root}"]`] });
    await expect(serveOn(rig, { sandbox: 'workspace-write' })).rejects.toThrow(refusal);
    await serveOn(rig, { workspace: rig.root, sandbox: 'read-only' });
  });

  test("the router's tokens are not in the environment of Codex or its commands", async () => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', 'inbound-secret');
    vi.stubEnv('HERMES_A2A_TOKEN', 'outbound-secret');
    vi.stubEnv('ORDINARY', 'ordinary-value');
    const { router, workspace } = await serveCodex({ sandbox: 'workspace-write' });
    const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: '$ env > seen' }] };
    await router.send({ message }, { agent: 'agent' });
    const seen = readFileSync(join(workspace, 'seen'), 'utf8');
    expect(seen).toContain('ordinary-value');
    expect(seen).not.toMatch(/(in|out)bound-secret/);
  });

  test('by default Codex cannot leave its sandbox by asking', async () => {
    const script = ({ toolOutputs }, reply) =>
      toolOutputs.length > 0
        ? reply.say('over')
        : reply.command('touch escaped', {
            sandbox_permissions: 'require_escalated',
            justification: 'please',
          });
    const { send, workspace } = await serveCodex({}, { script });
    expect(answerOf(await send('go'))).toBe('over');
    expect(existsSync(join(workspace, 'escaped'))).toBe(false);
  });

  test('a workspace that is removed later fails a task by name, until it is back', async () => {
    const { send, workspace } = await serveCodex();
    rmSync(workspace, { recursive: true });
    expect((await send('a')).metadata.errorCode).toBe('workspace_not_found');
    mkdirSync(workspace);
    expect(answerOf(await send('b'))).toBe('b');
  });
});
