import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectConforming } from '../../adapters/acp/acp.fixture.js';
import { activitiesOf } from '../../adapters/kits/agent/activities.fixture.js';
import {
  applied,
  contentsOf,
  copyOf,
  patchOf,
  repository,
} from '../../adapters/kits/agent/diffs/git.fixture.js';
import { approvalIn } from '../../adapters/kits/agent/index.js';
import { answerOf, startRouter, statusTextOf, streamedAnswer } from '../../core/router.fixture.js';
import { conform } from '../index.js';
import { offlineAgents } from './agents.fixture.js';

/** No agent takes this for harmless, as Claude Code does `ls` or `touch`. */
export const COUNT = "run sh -c 'echo ran >> count; echo printed; exit 3'";
const PRICES = Array.from({ length: 20 }, (_, at) => `    item ${at}: ${at}.00\n`).join('');

export const stateOf = (task) => task.status.state.replace('TASK_STATE_', '');
export const calling = (name, input) => `call ${name} ${JSON.stringify(input)}`;

/** The model makes each call of "steps JSON" in turn, and answers "refuse STATUS" with that HTTP error. */
function script({ prompt, toolOutputs }, reply) {
  const [, verb, rest] = /^(steps|refuse) (.*)/s.exec(prompt) ?? [];
  const step = verb === 'steps' && JSON.parse(rest)[toolOutputs.length];
  if (step) return reply.call(...step);
  return verb === 'refuse' ? reply.refuse(Number(rest), 'the provider says no') : 'default';
}

const steps = (...calls) => `steps ${JSON.stringify(calls)}`;

/** A router in front of the real program, with no option but the workspace, the offline home and who approves. */
export async function routerFor(factory, rig, options = {}, settings = {}) {
  const backend = factory({ workspace: rig.workspace, env: rig.env, approver: 'caller', ...options });
  const started = await startRouter({ backend }, settings);
  /** Sends a prompt, and grants every request that it leads to. */
  async function granting(prompt, fields) {
    let task = await started.send(prompt, fields);
    while (stateOf(task) === 'INPUT_REQUIRED') task = await started.send('approve', { taskId: task.id });
    return task;
  }
  return { ...started, backend, granting };
}

/** The command lines of the live processes that were started with this home. */
function commandsIn({ home }) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const isOurs = readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`HOME=${home}\0`);
      return isOurs ? readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim() : [];
    } catch {
      return [];
    }
  });
}

/**
 * What every preset has to do with its real program. `tools` gives the calls by which that program's model would read,
 * edit and write a file.
 */
export function testPreset(factory, { tools }) {
  const { preset } = factory;

  test('an answer streams, a provider error fails its task, and the context outlasts a restart', async () => {
    const rig = await offlineAgents({ script });
    const first = await routerFor(factory, rig);
    const events = [];
    for await (const event of await first.stream('hold')) {
      events.push(event);
      if (streamedAnswer(events).startsWith('before')) rig.release('hold');
    }
    const task = await first.get(events[0].task.id);
    expect([stateOf(task), task.artifacts[0].parts]).toEqual(['COMPLETED', [{ text: 'before after' }]]);
    expect(task.metadata.usage).toMatchObject({ totalTokens: 15 });

    const failed = await first.send('refuse 400');
    expect([stateOf(failed), answerOf(failed)]).toEqual(['FAILED', '']);
    expect(statusTextOf(failed)).toMatch(/^ACP_TURN_FAILED: .*the provider says no/s);

    for (const command of ['/init', '$about'])
      expect(answerOf(await first.send(command))).toBe(`Message:\n${command}`);

    await first.router.stop();
    expect(commandsIn(rig)).toEqual([]);
    const { send } = await routerFor(factory, rig, {}, { stateDir: first.stateDir });
    const next = await send('next', { contextId: task.contextId });
    expect([answerOf(next), next.metadata.historyLost]).toEqual(['hold | next', undefined]);
    expect(rig.model.refused).toEqual([]);
  });

  test.each(['in', 'outside'])(
    'edits %s a git repository need no approval, and their diff applies',
    async (where) => {
      const rig = await offlineAgents({ script });
      const [prices, notes] = ['prices.txt', 'notes.txt'].map((name) => join(rig.workspace, name));
      writeFileSync(prices, PRICES);
      if (where === 'in') repository('', rig.workspace);
      const before = copyOf(rig.workspace);
      const { send } = await routerFor(factory, rig);
      const task = await send(
        steps(
          tools.read(prices),
          tools.edit(prices, '9: 9.00', '9: 9.50'),
          tools.edit(prices, '17.00', '16.99'),
          tools.write(notes, 'Raised one.\n'),
        ),
      );
      expect(stateOf(task)).toBe('COMPLETED');
      expect(
        patchOf(task)
          .match(/^[-+](?![-+]).*/gm)
          .sort(),
      ).toEqual([
        ...['+    item 17: 16.99', '+    item 9: 9.50', '+Raised one.'],
        ...['-    item 17: 17.00', '-    item 9: 9.00'],
      ]);
      expect(applied(task, before)).toEqual(contentsOf(rig.workspace));
    },
  );

  test('a command runs once if it is approved, and not if it is refused', async () => {
    const rig = await offlineAgents();
    const count = join(rig.workspace, 'count');
    const { send, router } = await routerFor(factory, rig);
    const asked = await send(COUNT);
    expect([approvalIn(asked.status.message).kind, existsSync(count)]).toEqual(['command', false]);
    expect(statusTextOf(asked)).toContain('echo ran >> count');
    expect(answerOf(await send('approve', { taskId: asked.id }))).toContain('printed');
    expect((await activitiesOf(router, asked, 'command')).at(-1)).toMatchObject({
      command: COUNT.slice(4),
      output: expect.stringContaining('printed'),
      ...(preset.name !== 'gemini-cli' && { exitCode: 3 }),
    });

    const again = await send(COUNT, { contextId: asked.contextId });
    expect([stateOf(again), again.metadata.historyLost]).toEqual(['INPUT_REQUIRED', undefined]);
    expect(answerOf(await send('deny', { taskId: again.id }))).toMatch(
      /^Output: .*(refused|rejected|canceled)/s,
    );
    expect(readFileSync(count, 'utf8')).toBe('ran\n');
  });

  test('a cancel ends the shell command, and the context goes on', async () => {
    const rig = await offlineAgents();
    const { send, submit, cancel, reach } = await routerFor(factory, rig);
    const { id, contextId } = await send("run sh -c 'tail -f /dev/null; echo late > late'");
    await submit('approve', { taskId: id });
    await expect.poll(() => commandsIn(rig)).toContain('tail -f /dev/null');
    await cancel(id);
    expect(statusTextOf(await reach(id, 'CANCELED'))).toBe('The task was canceled.');
    expect(commandsIn(rig).filter((command) => command.includes('tail -f'))).toEqual([]);
    expect(answerOf(await send('next', { contextId }))).toMatch(/next$/);
    expect(existsSync(join(rig.workspace, 'late'))).toBe(false);
  });

  test('it conforms', { timeout: 300_000 }, async () => {
    const { workspace, env } = await offlineAgents();
    const prompts = { complete: 'hello', long: 'hold', ask: COUNT, answer: 'deny' };
    const backend = () => factory({ workspace, env, approver: 'caller' });
    expectConforming(await conform(backend, { prompts, bindings: ['JSONRPC', 'MCP'] }), ['send.media-type']);
  });
}
