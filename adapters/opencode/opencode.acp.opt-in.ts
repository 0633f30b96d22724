import { expect, test } from 'vitest';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import { calling, COUNT, routerFor, testPreset } from '../../conformance/agents/scenarios.fixture.js';
import { answerOf } from '../../core/router.fixture.js';
import { opencode } from './index.js';

testPreset(opencode, {
  tools: {
    read: (filePath) => ['read', { filePath }],
    edit: (filePath, oldString, newString) => ['edit', { filePath, oldString, newString }],
    write: (filePath, content) => ['write', { filePath, content }],
  },
  model: { offered: 'scripted/small', sent: /^small$/ },
  settings: [
    ...['.config/opencode/opencode.json', '.config/opencode/plugin/a.js', '.cache/opencode/bin/rg'],
    ...['.local/share/opencode/auth.json', '.local/share/opencode/opencode.db'],
  ],
  workspaceSettings: ['opencode.json', 'opencode.jsonc', '.opencode/plugin/a.js'],
});

test('it starts no sub-agent, whose requests would reach nobody', async () => {
  const { send } = await routerFor(opencode, await offlineAgents());
  const task = await send(calling('task', { description: 'Count', prompt: COUNT, subagent_type: 'general' }));
  expect(answerOf(task)).toMatch(/unavailable tool 'task'/);
});
