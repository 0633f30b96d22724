import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { a2aPeer } from '../../../adapters/a2a-peer/index.js';
import { a2aInbound } from '../../../adapters/a2a-inbound/index.js';
import { escalating } from '../../../adapters/codex/app-server/asking/asking.fixture.js';
import { repository } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { startRouter } from '../../../core/router.fixture.js';
import { commandIn, MAIN } from '../../cli.fixture.js';
import { backgroundRouter } from '../../relay.fixture.js';
import { editorOn, scriptedBackend, served, toolCallsIn } from './acp.fixture.js';

const waiting = async (router) => (await router.listTasks({ status: 'TASK_STATE_INPUT_REQUIRED' })).tasks;

test('the editor grants and refuses, as the operator', async () => {
  const editor = await (await served()).open();
  const granting = editor.prompt('approve');
  expect(await editor.request()).toMatchObject({
    kind: 'execute',
    title: 'make',
    rawInput: { command: 'make' },
  });
  editor.requests[0].allow();
  expect(await granting).toMatchObject({ stopReason: 'end_turn', text: 'I got a grant.' });

  const refusing = editor.prompt('approve');
  (await editor.request(1)).deny();
  expect((await refusing).text).toBe('I got a refuse.');
  expect(toolCallsIn(editor.updates)).toMatchObject([
    { title: 'Allowed: make', status: 'completed' },
    { title: 'Denied: make', status: 'failed' },
  ]);
});

test('a request that is decided elsewhere is withdrawn, and a late choice decides nothing', async () => {
  const { open, router, home, env, backend } = await served();
  const editor = await open();
  const first = editor.prompt('approve');
  const late = await editor.request();
  await commandIn(home, env).run(['tasks', 'deny', (await waiting(router))[0].id]);
  expect([(await first).text, late.withdrawn.aborted]).toEqual(['I got a refuse.', true]);

  const second = editor.prompt('approve');
  const next = await editor.request(1);
  late.allow();
  await editor.agent.request('session/list', {});
  next.deny();
  await second;
  expect(backend.decisions).toEqual(['refuse', 'refuse']);
});

test('a request outlasts a dismissal and the editor, and no prompt passes for its reply', async () => {
  const { open, router, backend } = await served();
  const first = await open();
  const asking = first.prompt('approve');
  (await first.request()).dismiss();
  expect(await asking).toMatchObject({
    stopReason: 'cancelled',
    text: expect.stringContaining('not decided'),
  });
  const blocked = first.prompt('yes');
  (await first.request(1)).dismiss();
  expect((await blocked).error.message).toMatch(/not sent: the earlier task waits for your reply/);
  void first.prompt('go on');
  await first.request(2);
  await first.close();
  expect(await waiting(router)).toHaveLength(1);

  const second = await open({ load: first.sessionId });
  (await second.request()).allow();
  await second.said('I got a grant.');
  expect([backend.decisions, backend.runs.length]).toEqual([['grant'], 1]);
});

test('a cancel while a request is open ends the task, and grants nothing', async () => {
  const { open, get, backend } = await served();
  const editor = await open();
  const asking = editor.prompt('approve');
  const request = await editor.request();
  await editor.cancel();
  request.dismiss();
  const { stopReason, _meta, updates } = await asking;
  expect([stopReason, (await get(_meta.taskId)).status.state]).toEqual(['cancelled', 'TASK_STATE_CANCELED']);
  expect([toolCallsIn(updates)[0].status, backend.decisions]).toEqual(['failed', []]);
});

test("a choice for one router's request does not decide that of the next", async () => {
  const { open, router, start, backend } = await served();
  const editor = await open();
  const cutOff = editor.prompt('approve');
  const stale = await editor.request();
  await router.stop();
  expect([(await cutOff).error.message, stale.withdrawn.aborted]).toEqual([
    expect.stringContaining('The router stopped'),
    true,
  ]);

  await start();
  const rejoined = editor.prompt('approve');
  const fresh = await editor.request(1);
  stale.allow();
  await editor.agent.request('session/list', {});
  fresh.deny();
  expect((await rejoined).stopReason).toBe('end_turn');
  expect([backend.decisions, backend.runs.length]).toEqual([['refuse'], 1]);
});

test('a peer that leaves the grant to its own operator is not asked in a loop', async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const backend = scriptedBackend();
  await startRouter({ backend }, { plugins: [entry] });
  const editor = await (await served(a2aPeer({ url: entry.url }))).open();
  const granting = editor.prompt('approve');
  (await editor.request()).allow();
  expect((await granting).text).toContain('has not taken your decision');

  const refusing = editor.prompt('approve');
  const again = await editor.request(1);
  expect(again.content[0].content.text).toContain('Only the operator can allow this.');
  again.deny();
  expect((await refusing).text).toContain('I got a refuse.');
  expect(backend.decisions).toEqual(['refuse']);
});

test('the real Codex asks, returns its patch, and cannot use the command itself', async () => {
  const rig = await offlineCodex({ script: escalating });
  repository('', rig.workspace);
  const config = join(rig.root, 'router.json');
  const backend = {
    use: 'codex-app-server',
    workspace: 'workspace',
    sandbox: 'workspace-write',
    approvalPolicy: 'on-request',
    approver: 'operator',
  };
  writeFileSync(config, JSON.stringify({ agents: { codex: { backend } } }));
  backgroundRouter(rig.root, join(rig.root, '.state'));
  const args = ['--agent', 'codex', '--config', config];
  const editor = await editorOn({ home: rig.root, env: rig.env, args, cwd: rig.workspace });

  const editing = editor.prompt('! echo more >> b.txt');
  const request = await editor.request();
  expect(request.content[0].content.text).toMatch(/echo more >> b.txt.*Its reason: I need it\n```$/s);
  request.allow();
  const { stopReason, text, updates } = await editing;
  expect([stopReason, text, readFileSync(join(rig.workspace, 'b.txt'), 'utf8')]).toEqual([
    'end_turn',
    'over',
    'b\nmore\n',
  ]);
  const calls = toolCallsIn(updates);
  expect(calls.map(({ kind, status }) => `${kind} ${status}`)).toEqual([
    'execute completed',
    'execute completed',
    'edit completed',
  ]);
  expect(calls[2].content[0].content.text).toMatch(/^```diff\ndiff --git a\/b.txt.*\n\+more\n```$/s);

  const command = `${process.execPath} ${MAIN} acp ${args.join(' ')} </dev/null`;
  const outside = editor.prompt(`! ${command}`);
  (await editor.request(1)).allow();
  expect(JSON.stringify((await outside).updates)).toMatch(/FORBIDDEN: .*could approve itself.*Exit status 2/);
  const { updates: inside } = await editor.prompt(`$ env -u A2A_ROUTER_PROCESS_TAG ${command}`);
  expect(JSON.stringify(inside)).toMatch(/STATE_UNUSABLE.*Exit status 2/);
});
