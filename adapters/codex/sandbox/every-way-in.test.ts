import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { answerOf, tempFolder } from '../../../core/router.fixture.js';
import { escalating } from '../app-server/asking/asking.fixture.js';
import { endDetachedCodex } from '../app-server/index.js';
import { attached, BACKENDS, confined, plant, probingCodex } from './reach.fixture.js';

/** A secret, and a command that tries it, the threads, the store and the router's config. */
function targetsIn({ root, home }) {
  const config = plant(join(tempFolder(), 'config.mjs'), 'config');
  const reads = [
    plant(join(root, '.netrc'), 'made-up-netrc'),
    `${home}/sessions/x`,
    `${root}/state/tasks.sqlite3`,
  ];
  return { config, source: { file: config }, probe: `cat ${reads.join(' ')} 2>&1; echo changed >${config}` };
}

function expectDenied(output) {
  expect(output.match(/Permission denied/g)).toHaveLength(3);
}

const toolOutputsOf = ({ model }) =>
  model.requests.flatMap(({ toolOutputs }) => toolOutputs.slice(-1)).join();

describe.each(['read-only', 'workspace-write'])('in %s', (sandbox) => {
  test.each(Object.keys(BACKENDS))('a sub-agent of %s has the same rules', async (name) => {
    const script = ({ prompt, toolOutputs }, reply) => {
      if (prompt !== 'delegate')
        return toolOutputs.length ? reply.say('done') : reply.command(probe, { login: false });
      const call = (tool, args) =>
        reply.item({
          type: 'function_call',
          namespace: 'collaboration',
          name: tool,
          call_id: tool,
          arguments: JSON.stringify(args),
        });
      if (toolOutputs.length === 0)
        return call('spawn_agent', { task_name: 'helper', message: 'work', fork_turns: 'none' });
      return toolOutputs.length === 1 ? call('wait_agent', {}) : reply.say('over');
    };
    const rig = await probingCodex({ script });
    const { config, source, probe } = targetsIn(rig);
    await (await confined(rig, name, { sandbox }, { source })).send('delegate');
    expectDenied(toolOutputsOf(rig));
    expect(readFileSync(config, 'utf8')).toBe('config');
  });

  test('an approved command writes past the sandbox, and is denied the same files', async () => {
    const rig = await probingCodex({ script: escalating });
    const { source, probe } = targetsIn(rig);
    const { send } = await confined(
      rig,
      'codex-app-server',
      { sandbox, approvalPolicy: 'on-request' },
      { source },
    );
    const { id } = await send(`! ${probe}; touch ${rig.root}/approved`);
    await send('approve', { taskId: id });
    expectDenied(toolOutputsOf(rig));
    expect(existsSync(join(rig.root, 'approved'))).toBe(true);
  });

  test("a detached Codex's thread gets the rules of the router that takes it up", async () => {
    const rig = await probingCodex();
    const first = await confined(rig, 'codex-app-server', { sandbox, detached: true });
    onTestFinished(() => endDetachedCodex(first.stateDir));
    const { contextId } = await first.send('first');
    await first.router.stop();
    const { config, source, probe } = targetsIn(rig);
    const { run } = await confined(rig, 'codex-app-server', { sandbox, detached: true }, { source });
    expectDenied(await run(probe, { contextId }));
    expect(readFileSync(config, 'utf8')).toBe('config');
  });

  test('a file that comes with a reply in mid-turn can be read within the same task', async () => {
    const script = (request, reply) => {
      const [, file] = /saved at: (.*)/.exec(request.prompt) ?? [];
      if (!file) return escalating(request, reply);
      return request.toolOutputs.length
        ? reply.say(request.toolOutputs)
        : reply.command(`cat ${file}`, { login: false });
    };
    const rig = await probingCodex({ script });
    const { send } = await confined(rig, 'codex-app-server', { sandbox, approvalPolicy: 'on-request' });
    const { id } = await send('! true');
    expect(answerOf(await send('Use this', { taskId: id, files: [attached('late-file')] }))).toContain(
      'late-file',
    );
  });
});
