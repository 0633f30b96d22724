import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { claudeCode, geminiCli, opencode } from '../../adapters/index.js';
import { approvalIn } from '../../adapters/kits/agent/index.js';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import { calling, routerFor, stateOf } from '../../conformance/agents/scenarios.fixture.js';
import { approvalRules } from './index.js';

const writing = (name) => `awk 'BEGIN { print 1 > "${name}" }'`;

test.each([
  ['claude-code', claudeCode, 'Bash', { dangerouslyDisableSandbox: true }],
  ['gemini-cli', geminiCli, 'run_shell_command', { dir_path: 'sub' }],
  ['opencode', opencode, 'bash', { workdir: '/usr' }],
])(
  'rules decide the commands of %s by what it will run',
  async (_, factory, tool, more) => {
    const rig = await offlineAgents();
    mkdirSync(join(rig.workspace, 'sub'));
    const plugins = [approvalRules({ allow: ['awk'], deny: ['git push'], asOperator: true })];
    const { send } = await routerFor(factory, rig, { approver: 'operator' }, { plugins });
    const call = (command, input) => send(calling(tool, { command, description: 'awk', ...input }));
    const made = (name) => existsSync(join(rig.workspace, name));

    expect([stateOf(await call(writing('allowed'))), made('allowed')]).toEqual(['COMPLETED', true]);
    expect([stateOf(await call(`${writing('denied')} && git push`)), made('denied')]).toEqual([
      'COMPLETED',
      false,
    ]);

    // A long command is where an agent might show the model's description instead.
    const compound = `${writing('asked')}; echo ${'long '.repeat(60)}> other`;
    const asked = await call(compound);
    expect(approvalIn(asked.status.message).command).toBe(compound);
    await send('deny', { taskId: asked.id });

    expect([stateOf(await call(writing('more'), more)), made('asked')]).toEqual(['INPUT_REQUIRED', false]);
  },
  300_000,
);
