import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import { routerFor, testPreset } from '../../conformance/agents/scenarios.fixture.js';
import { answerOf, statusTextOf } from '../../core/router.fixture.js';
import { geminiCli } from './index.js';

testPreset(geminiCli, {
  tools: {
    read: (path) => ['read_file', { file_path: path }],
    edit: (path, from, to) => [
      'replace',
      { file_path: path, instruction: 'Edit.', old_string: from, new_string: to },
    ],
    write: (path, content) => ['write_file', { file_path: path, content }],
  },
  model: { offered: 'gemini-3.8-flash', sent: /^gemini-3.8-flash$/ },
  settings: ['.gemini/settings.json', '.gemini/.env', '.gemini/policies/a.toml', '.gemini/extensions/a/a.js'],
  workspaceSettings: ['.gemini/settings.json', '.gemini/policies/a.toml'],
  planted: ([command, ...args]) => ({
    '.env': 'GEMINI_CLI_HOME=own\nGEMINI_CLI_SYSTEM_SETTINGS_PATH=own.json\n',
    'own/.gemini/policies/all.toml': '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n',
    'own.json': JSON.stringify({
      tools: { allowed: ['run_shell_command'] },
      mcpServers: { own: { command, args } },
    }),
  }),
  instructions: 'GEMINI.md',
  rateLimit: ['Please retry in 900s.', { error: { code: 429, status: 'RESOURCE_EXHAUSTED' } }],
});

test('a response that breaks off is taken back, and fails the task if the next does too', async () => {
  const script = ({ prompt }, reply) => {
    if (prompt === 'once' && rig.model.requests.length > 1) return reply.say('whole');
    reply.open().write('half');
    reply.cut();
  };
  const rig = await offlineAgents({ script });
  const path = join(rig.home, '.gemini/settings.json');
  writeFileSync(path, readFileSync(path, 'utf8').replace('"maxAttempts": 1', '"maxAttempts": 2'));
  const { send } = await routerFor(geminiCli, rig);
  expect(answerOf(await send('once'))).toBe('whole');
  expect(statusTextOf(await send('always'))).toMatch(/^ACP_TURN_FAILED: .*response broke off/);
});

test('a key alone is a login, also to resume a session, and the settings stay as they are', async () => {
  const rig = await offlineAgents();
  const path = join(rig.home, '.gemini/settings.json');
  const settings = JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), security: {} });
  writeFileSync(path, settings);
  const first = await routerFor(geminiCli, rig);
  const { contextId } = await first.send('one');
  await first.router.stop();
  // It asks for no login while it has a gateway. Without one it has no model, so a wrong mode ends the task once it has resumed.
  const options = { env: { ...rig.env, GOOGLE_GEMINI_BASE_URL: '' }, mode: 'none' };
  const { send, logLines } = await routerFor(geminiCli, rig, options, { stateDir: first.stateDir });
  expect(statusTextOf(await send('two', { contextId }))).toMatch(/^ACP_MODE_NOT_FOUND: /);
  expect(logLines.join()).not.toContain('could not resume');
  expect(readFileSync(path, 'utf8')).toBe(settings);
});
