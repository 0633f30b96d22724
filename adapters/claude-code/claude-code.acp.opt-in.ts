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
