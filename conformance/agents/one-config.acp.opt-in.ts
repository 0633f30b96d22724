import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { commandIn } from '../../cli/cli.fixture.js';
import { answerOf } from '../../core/router.fixture.js';
import { writeOfflineHome } from '../index.js';
import { offlineAgents } from './agents.fixture.js';

const CONFIG = `
agents:
  codex: { backend: { use: codex-app-server, workspace: ../workspace } }
  claude: { backend: { use: claude-code, workspace: ../workspace } }
  gemini: { backend: { use: gemini-cli, workspace: ../workspace } }
  opencode: { backend: { use: opencode, workspace: ../workspace } }
plugins:
  - { use: a2a-inbound, agents: [codex, claude, gemini, opencode], port: 0 }
`;

test('one config serves Codex and the three presets on one port', { timeout: 120_000 }, async () => {
  const script = ({ prompt, model }, reply) => reply.say(`${model} heard ${prompt}`);
  const { home, env, model } = await offlineAgents({ script });
  const codexEnv = await writeOfflineHome({ home: join(home, '.codex'), modelUrl: model.url });
  const config = join(home, 'a2a-router.config.yaml');
  writeFileSync(config, CONFIG);
  const { url } = await commandIn(home, { ...env, ...codexEnv }).start(['--config', config]);

  const answers = [];
  for (const name of ['codex', 'claude', 'gemini', 'opencode'])
    answers.push(answerOf(await rpcClient(`${url}/agents/${name}/`).send(name)));
  expect(answers).toEqual(
    [
      /^gpt\S+ heard codex$/,
      /^claude\S+ heard claude$/,
      /^gemini\S+ heard gemini$/,
      /^large heard opencode$/,
    ].map((answer) => expect.stringMatching(answer)),
  );
  expect(model.refused).toEqual([]);
});
