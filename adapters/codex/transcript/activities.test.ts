import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { usageOf } from '../../../core/index.js';
import { startRouter } from '../../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../../index.js';
import { activitiesOf, statesOf } from '../../kits/agent/activities.fixture.js';
import { COUNT, escalating } from '../app-server/asking/asking.fixture.js';
import { serveCodex } from '../app-server/codex.fixture.js';

const SERVER = fileURLToPath(new URL('../app-server/tiny-mcp.fixture.mjs', import.meta.url));
const WORK = `
  await tools.exec_command({ cmd: 'seq 3000; exit 3', login: false });
  await tools.apply_patch('*** Begin Patch\\n*** Add File: new.txt\\n+new\\n*** End Patch\\n');
  await tools.mcp__tiny__nothing({});
  await tools.update_plan({ plan: [{ step: 'Edit', status: 'completed' }, { step: 'Test', status: 'pending' }] });`;

test.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s yields commands, edits, tool calls, its plan and its usage', async (_, factory) => {
  const { workspace, env } = await offlineCodex({
    script: ({ toolOutputs }, reply) => (toolOutputs.length ? reply.say('done') : reply.code(WORK)),
    settings: [
      'tools.update_plan.enabled = true',
      `mcp_servers.tiny = { command = "${process.execPath}", args = ["${SERVER}"], required = true }`,
    ],
  });
  const { send, router } = await startRouter({
    backend: factory({ bin: CODEX_BIN, workspace, env, sandbox: 'workspace-write' }),
  });
  const task = await send('work');

  const [started, ended, ...others] = await activitiesOf(router, task, 'command');
  expect(started).toMatchObject({ state: 'running', command: expect.stringContaining('seq 3000') });
  expect(ended).toMatchObject({ id: started.id, state: 'failed', exitCode: 3 });
  expect([ended.output.length, ended.output.slice(-10), others]).toEqual([4000, '2999\n3000\n', []]);
  expect((await activitiesOf(router, task, 'fileChange')).at(-1)).toMatchObject({
    state: 'completed',
    paths: [join(workspace, 'new.txt')],
  });
  expect(await activitiesOf(router, task, 'toolCall')).toMatchObject([
    { name: 'tiny.nothing', state: 'running' },
    { name: 'tiny.nothing', state: 'completed' },
  ]);
  expect((await activitiesOf(router, task, 'plan')).at(-1).steps).toEqual([
    { text: 'Edit', state: 'completed' },
    { text: 'Test', state: 'pending' },
  ]);
  expect(usageOf(task)).toMatchObject({ inputTokens: 20, outputTokens: 10, totalTokens: 30 });
});

test.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s yields a web search as a tool call', async (_, factory) => {
  const action = { type: 'search', query: 'a2a' };
  const { workspace, env } = await offlineCodex({
    script(_request, reply) {
      reply.item({ type: 'web_search_call', id: 'ws_1', status: 'completed', action });
      reply.say('found');
    },
  });
  const { send, router } = await startRouter({ backend: factory({ bin: CODEX_BIN, workspace, env }) });
  const calls = await activitiesOf(router, await send('search'), 'toolCall');
  expect(calls).toMatchObject([
    { name: 'web_search', state: 'running' },
    { name: 'web_search', state: 'completed', id: calls[0]?.id },
  ]);
});

test('a refused command ends as declined, and each approval says what became of it', async () => {
  const { send, router } = await serveCodex(
    { approvalPolicy: 'on-request', sandbox: 'read-only' },
    { script: escalating },
  );
  const task = await send(`${COUNT} ; echo again`);
  for (const reply of ['deny', 'approve']) await send(reply, { taskId: task.id });
  expect(await statesOf(router, task, 'command')).toEqual(['running', 'declined', 'running', 'completed']);
  expect(await statesOf(router, task, 'approval')).toEqual([
    'pending',
    'refused by caller',
    'pending',
    'granted by caller',
  ]);
});
