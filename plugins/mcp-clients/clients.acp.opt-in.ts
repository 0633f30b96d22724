import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commandIn, launch, PATH } from '../../cli/cli.fixture.js';
import { backgroundRouter, toolCaller } from '../../cli/relay.fixture.js';
import { offlineAgents } from '../../conformance/agents/agents.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';

const TOKEN = 'the-token-of-billing';

/** For each client, how to run one prompt unattended, and what it puts before the name of a tool. */
const PROGRAMS = [
  ['claude', ['--allowedTools=mcp__a2a', '-p'], 'mcp__a2a__'],
  ['gemini', ['--skip-trust', '--yolo', '-p'], 'mcp_a2a_'],
  ['opencode', ['run'], 'a2a_'],
];

test.each(PROGRAMS)(
  '%s, registered by init, hands a file to Codex, and a job to a peer that was added later with its token',
  async (program, args, prefix) => {
    const calls = [
      ['codex_chat', { message: 'review this', files: ['plan.md'], mode: 'sync' }],
      ['billing_chat', { message: 'refund', mode: 'sync' }],
    ];
    const script = ({ toolOutputs }, reply) => {
      const [tool, input] = calls[toolOutputs.length] ?? [];
      return tool ? reply.call(prefix + tool, input) : 'default';
    };
    const agents = await offlineAgents({ script });
    const [codex, billing] = [await offlineCodex(), await scriptedHermes({ token: TOKEN })];
    const env = { ...agents.env, TMPDIR: agents.root, CODEX_HOME: codex.home, BILLING_TOKEN: TOKEN };
    const { run } = commandIn(agents.home, env);
    const file = join(agents.home, 'c.json');
    const register = async (backends) => {
      const config = {
        agents: Object.fromEntries(Object.entries(backends).map(([name, backend]) => [name, { backend }])),
        plugins: [{ use: 'mcp-outbound', agents: Object.keys(backends) }],
      };
      writeFileSync(file, JSON.stringify(config));
      const { status, stdout } = await run(['init', '--register', '--json', '--config', file]);
      expect(status).toBe(0);
      return JSON.parse(stdout).clients;
    };
    const backend = { use: 'codex-app-server', bin: CODEX_BIN, workspace: codex.workspace, env: codex.env };
    await register({ codex: backend });
    const clients = await register({
      codex: backend,
      billing: { use: 'hermes-peer', url: billing.url, tokenEnv: 'BILLING_TOKEN' },
    });
    backgroundRouter(agents.home, join(agents.home, '.state'));
    writeFileSync(join(agents.workspace, 'plan.md'), 'the plan');

    const options = { cwd: agents.workspace, env: { ...env, PWD: agents.workspace } };
    const { stdout, stderr } = await launch(program, [...args, 'delegate'], options).exited;
    expect(stdout + stderr).toMatch(/completed.*review this.*Re: refund/s);
    expect(codex.model.requests.map(({ prompt }) => prompt)).toEqual([expect.stringMatching(/plan\.md/)]);
    expect(clients.map(({ name }) => name)).toEqual(['codex', 'claude-code', 'gemini-cli', 'opencode']);
    for (const client of clients) expect(readFileSync(client.file, 'utf8')).not.toContain(TOKEN);
    expect([agents.model.refused, codex.model.refused]).toEqual([[], []]);
  },
);

test.each(['claude', 'gemini'])(
  'Codex, registered by init, hands a file to %s, whose key is in a variable of the shell',
  async (agent) => {
    const [agents, codex] = [await offlineAgents(), await offlineCodex({ script: toolCaller })];
    const env = { ...codex.env, ...agents.env, PATH: `${agents.env.PATH}:${PATH}` };
    const flags = ['--agent', agent, '--workspace', agents.workspace, '--register'];
    expect(await commandIn(agents.home, env).run(['init', ...flags])).toMatchObject({
      status: 0,
      stderr: '',
    });
    // These keep the agent offline. A user's own names in the list stay there.
    const offline = Object.keys(agents.env).filter((name) =>
      /^(CLAUDE_CODE|GEMINI_FORCE|NO_BROWSER)/.test(name),
    );
    const file = join(codex.home, 'config.toml');
    const names = offline.map((name) => `"${name}", `).join('');
    writeFileSync(file, readFileSync(file, 'utf8').replace('env_vars = [ ', `$&${names}`));
    backgroundRouter(agents.home, join(agents.home, '.local/state/a2a-router/main'));
    writeFileSync(join(codex.workspace, 'plan.md'), 'the plan');

    const prompt = `${agent}_chat ${JSON.stringify({ message: 'review this', files: ['plan.md'], mode: 'sync' })}`;
    const args = ['exec', '--skip-git-repo-check', prompt];
    const { stdout } = await launch(CODEX_BIN, args, { cwd: codex.workspace, env }).exited;
    expect(JSON.parse(stdout)).toMatchObject({
      state: 'completed',
      result: expect.stringMatching(/review this|the plan/),
    });
    expect(JSON.stringify(agents.model.requests)).toContain('the plan');
    expect(readFileSync(file, 'utf8')).not.toContain('made-up');
  },
);
