import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { offlineAgents } from './agents.fixture.js';

test.each([
  ['claude', ['--allowedTools=Bash', '-p']],
  ['gemini', ['--skip-trust', '--yolo', '-p']],
  ['opencode', ['run']],
])('%s runs a command for the scripted model, and asks for nothing else', async (program, args) => {
  const script = ({ toolOutputs }, reply) => (toolOutputs.length ? 'default' : reply.command('expr 6 + 36'));
  const { env, workspace, model } = await offlineAgents({ script });
  const options = { cwd: workspace, env: { ...process.env, ...env, PWD: workspace } };
  const running = promisify(execFile)(program, [...args, 'hello'], options);
  running.child.stdin.end();
  expect((await running).stdout).toMatch(/Output: .*42/s);
  expect(model.requests.map(({ prompts }) => prompts)).toEqual([['hello'], ['hello']]);
  expect(model.refused).toEqual([]);
});
