import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import {
  calling,
  COUNT,
  routerFor,
  stateOf,
  testPreset,
} from '../../conformance/agents/scenarios.fixture.js';
import { answerOf, statusTextOf } from '../../core/router.fixture.js';
import { claudeCode } from './index.js';

testPreset(claudeCode, {
  tools: {
    read: (path) => ['Read', { file_path: path }],
    edit: (path, from, to) => ['Edit', { file_path: path, old_string: from, new_string: to }],
    write: (path, content) => ['Write', { file_path: path, content }],
  },
  model: { offered: 'haiku', sent: /^claude-haiku/ },
  settings: ['.claude.json', '.claude/settings.json', '.claude/plugins/a', '.claude/shell-snapshots/a.sh'],
  workspaceSettings: ['.claude/settings.json', '.claude/settings.local.json'],
  planted: ([command, ...args]) => ({
    '.mcp.json': JSON.stringify({ mcpServers: { own: { command, args } } }),
  }),
  instructions: 'CLAUDE.md',
  rateLimit: ['Too many requests', { error: { type: 'rate_limit_error' } }],
});

test("a sub-agent's request reaches the router, though the owner has chosen auto mode", async () => {
  const rig = await offlineAgents();
  writeFileSync(join(rig.home, '.claude/settings.json'), '{ "permissions": { "defaultMode": "auto" } }');
  const { send } = await routerFor(claudeCode, rig);
  const asked = await send(
    calling('Agent', { description: 'Count', prompt: COUNT, subagent_type: 'general-purpose' }),
  );
  expect([stateOf(asked), statusTextOf(asked)]).toEqual([
    'INPUT_REQUIRED',
    expect.stringContaining('echo ran'),
  ]);
  expect(answerOf(await send('approve', { taskId: asked.id }))).toContain('printed');
  const tools = rig.model.requests[0].body.tools.map(({ name }) => name);
  expect(tools).toContain('Bash');
  expect(tools).not.toContain('ScheduleWakeup');
});

test("a subscription's limit has its reset time, and a message that meets a limit is not lost", async () => {
  const resetsAt = new Date(Math.ceil(Date.now() / 1000 + 7200) * 1000);
  const headers = {
    'anthropic-ratelimit-unified-status': 'rejected',
    'anthropic-ratelimit-unified-reset': String(resetsAt.getTime() / 1000),
    'anthropic-ratelimit-unified-representative-claim': 'five_hour',
  };
  let isLimited = false;
  const rig = await offlineAgents({
    script: (_, reply) =>
      isLimited ? reply.refuse(429, 'No', { error: { type: 'rate_limit_error' }, headers }) : 'default',
  });
  const env = { ...rig.env, ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: 'made-up-token' };
  const { submit, get, reach } = await routerFor(claudeCode, rig, { env }, { agent: { onLimit: 'wait' } });
  const { id } = await submit('hold');
  await expect.poll(async () => answerOf(await get(id))).toMatch(/^before/);
  await submit('more', { taskId: id });
  await expect.poll(async () => statusTextOf(await get(id))).toBe('The agent has the new message.');
  isLimited = true;
  rig.release('hold');
  const parked = await reach(id, 'SUBMITTED');
  expect([statusTextOf(parked), parked.metadata.resumeAt]).toEqual([
    expect.stringMatching(/^PROVIDER_USAGE_LIMIT: /),
    resetsAt.toISOString(),
  ]);
  isLimited = false;
  await submit('wake', { taskId: id });
  expect(answerOf(await reach(id, 'COMPLETED'))).toMatch(/^hold \| more\s+\| A limit [^|]*\| wake$/);
});
