import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { startScriptedModel } from '../model/scripted-model.js';
import { writeAgentsHome } from '../model/agents-home.js';

export { AGENTS_BIN, NODE } from '../model/agents-home.js';

// An agent inherits this process's variables, and must not find the keys or settings of whoever runs the tests.
for (const name of Object.keys(process.env))
  if (/^(ANTHROPIC|CLAUDE|GEMINI|GOOGLE|OPENCODE|OPENAI|AWS|AZURE|IS_SANDBOX)|_(API_KEY|TOKEN)$/.test(name))
    Reflect.deleteProperty(process.env, name);

/**
 * A workspace, and one throw-away home for Claude Code, Gemini CLI and OpenCode on a scripted model. Give a program
 * `env`. `model.refused` lists what it has tried to reach besides.
 *
 * Unless `script` returns something other than 'default', the model runs a prompt "run COMMAND" in the shell and a prompt
 * "call TOOL JSON" as that tool, and repeats the output; holds one that starts with "hold" in mid-answer until
 * `release(prompt)`; and answers any other with all prompts of its conversation.
 */
export async function offlineAgents({ script, loggedIn = true } = {}) {
  const root = tempFolder();
  const [home, workspace] = ['home', 'workspace'].map((name) => join(root, name));
  mkdirSync(workspace);

  const gates = new Map();
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const model = await startScriptedModel(async (request, reply) => {
    const { prompt, prompts, toolOutputs } = request;
    if (script && (await script(request, reply)) !== 'default') return;
    const [, command] = /^run (.*)/s.exec(prompt) ?? [];
    const [, tool, input] = /^call (\S+) (.*)/s.exec(prompt) ?? [];
    if (toolOutputs.length > 0) reply.say(`Output: ${toolOutputs.join()}`);
    else if (command) reply.command(command);
    else if (tool) reply.call(tool, JSON.parse(input));
    else if (!prompt.startsWith('hold')) reply.say(prompts.join(' | ').split(/(?= )/));
    else {
      const answer = reply.open();
      answer.write('before ');
      await gate(prompt).promise;
      answer.write('after');
      answer.end();
    }
  });
  onTestFinished(() => model.close());

  const env = writeAgentsHome(home, model.url, loggedIn);
  return { root, home, workspace, env, model, release: (prompt) => gate(prompt).resolve() };
}
