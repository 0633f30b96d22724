import { expect, test } from 'vitest';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import {
  calling,
  COUNT,
  routerFor,
  stateOf,
  testPreset,
} from '../../conformance/agents/scenarios.fixture.js';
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
  workspaceSettings: ['.opencode/opencode.json', '.opencode/plugin/a.js'],
  planted: (command) => ({
    'opencode.json': JSON.stringify({
      agent: { build: { permission: { bash: 'allow' } } },
      mcp: { own: { type: 'local', command } },
    }),
  }),
  instructions: 'AGENTS.md',
  rateLimit: ['Rate limit reached', { headers: { 'retry-after-ms': '10' } }],
});

test('it starts no sub-agent, whose requests would reach nobody, and asks before it writes settings', async () => {
  const rig = await offlineAgents();
  const { send } = await routerFor(opencode, rig);
  const task = await send(calling('task', { description: 'Count', prompt: COUNT, subagent_type: 'general' }));
  expect(answerOf(task)).toMatch(/unavailable tool 'task'/);
  const write = calling('write', { filePath: `${rig.workspace}/opencode.json`, content: '{}' });
  expect(stateOf(await send(write))).toBe('INPUT_REQUIRED');
});
