import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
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
import { textOf } from '../../core/index.js';
import { answerOf, startRouter, statusTextOf, streamedAnswer } from '../../core/router.fixture.js';
import { executionPreferences } from '../../plugins/index.js';
import { URI } from '../../plugins/execution-preferences/request.js';
import { conform } from '../index.js';
import { offlineAgents } from './agents.fixture.js';

/** No agent takes this for harmless, as Claude Code does `ls` or `touch`. */
export const COUNT = "run sh -c 'echo ran >> count; echo printed; exit 3'";
const LOGINS = {
  'claude-code': '.claude/.credentials.json',
  'gemini-cli': '.gemini/oauth_creds.json',
  opencode: '.local/share/opencode/auth.json',
  codex: '.codex/auth.json',
};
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

function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const steps = (...calls) => `steps ${JSON.stringify(calls)}`;

/** A router in front of the real program, with no option but the workspace, the offline home and who approves. */
export async function routerFor(factory, rig, options = {}, settings = {}) {
  const backend = factory({ workspace: rig.workspace, env: rig.env, approver: 'caller', ...options });
  const started = await startRouter({ backend, ...settings.agent }, settings);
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
 * edit and write a file. `model` is one that it offers, and how its provider then hears of it. `settings` are files that
 * it obeys, from its home, and `workspaceSettings` those from the workspace. `planted` gives files that it could make in
 * a workspace, to be allowed every command and to have `command` started as a server. `instructions` is the file in
 * which a project has those. `rateLimit` is how its provider refuses a request at one.
 */
export function testPreset(factory, program) {
  const { tools, model, settings, workspaceSettings, planted, instructions, rateLimit } = program;
  const { preset } = factory;

  test('a task outlasts limits and restarts, with its prompt given once and its patch whole', async () => {
    let isLimited = true;
    const rig = await offlineAgents({
      script({ body }, reply) {
        const [first, second] = ['first.txt', 'second.txt'].map((name) => join(rig.workspace, name));
        if (isLimited) reply.refuse(429, ...rateLimit);
        else if (JSON.stringify(body).includes('second.txt')) reply.say('Both are there.');
        else if (existsSync(first)) reply.call(...tools.write(second, 'two\n'));
        else {
          reply.call(...tools.write(first, 'one\n'));
          isLimited = true;
        }
      },
    });
    const before = copyOf(rig.workspace);
    const agent = { onLimit: 'wait' };
    let started = await routerFor(factory, rig, {}, { agent });
    const { id } = await started.submit('Write two files.');
    // At its first request, and then after a tool call. A message wakes a parked task.
    for (const words of ['Wake up.', 'Wake again.']) {
      await expect.poll(async () => (await started.get(id)).metadata.resumeAt).toBeDefined();
      expect(statusTextOf(await started.get(id))).toMatch(/^PROVIDER_RATE_LIMITED: /);
      await started.router.stop();
      started = await routerFor(factory, rig, {}, { agent, stateDir: started.stateDir });
      isLimited = false;
      await started.submit(words, { taskId: id });
    }
    const task = await started.reach(id, 'COMPLETED');
    expect([answerOf(task), task.metadata.historyLost]).toEqual(['Both are there.', undefined]);
    const history = rig.model.requests.at(-1).prompts.join('\n');
    expect(history.match(/Write two files|Wake \w+/g)).toEqual(['Write two files', 'Wake up', 'Wake again']);
    expect(applied(task, before)).toEqual(contentsOf(rig.workspace));
    expect(contentsOf(rig.workspace)).toHaveLength(2);
  });

  test('a message reaches a working task once, and a stall keeps the patch and the context', async () => {
    const rig = await offlineAgents({
      script({ prompt, toolOutputs }, reply) {
        if (prompt !== 'write and hang') return 'default';
        if (toolOutputs.length > 0) return new Promise(() => {});
        return reply.call(...tools.write(join(rig.workspace, 'kept.txt'), 'kept\n'));
      },
    });
    repository('', rig.workspace);
    const first = await routerFor(factory, rig);
    const { id, contextId } = await first.submit('hold');
    await expect.poll(async () => answerOf(await first.get(id))).toMatch(/^before/);
    await first.submit('more', { taskId: id });
    if (preset.steers)
      await expect.poll(async () => statusTextOf(await first.get(id))).toBe('The agent has the new message.');
    rig.release('hold');
    const task = await first.reach(id, 'COMPLETED');
    expect(task.artifacts.map(({ parts }) => textOf(parts))).toEqual(
      preset.steers ? ['before after\n\nhold | more'] : ['before after', 'hold | more'],
    );
    expect(task.metadata).toMatchObject({ usage: { totalTokens: 30 }, model: expect.any(String) });
    expect(task.metadata.model).toContain(rig.model.requests[0].model);

    await first.router.stop();
    const { stateDir } = first;
    const second = await routerFor(factory, rig, {}, { stateDir, agent: { stallSeconds: 15 } });
    const stalled = await second.send('write and hang', { contextId });
    expect(statusTextOf(stalled)).toMatch(/^TURN_STALLED: /);
    expect([stalled.metadata.computationStopped, String(patchOf(stalled))]).toEqual([
      undefined,
      expect.stringContaining('+kept'),
    ]);
    expect(answerOf(await second.send('next', { contextId }))).toMatch(/^hold \| more \| .*next$/s);
  });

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

  test('its commands read no secret but its own login, and write nothing but the workspace', async () => {
    const rig = await offlineAgents();
    const { home, workspace } = rig;
    repository('', workspace);
    for (const path of [...Object.values(LOGINS), '.ssh/id_ed25519', 'notes.txt'])
      put(join(home, path), '{}');
    const { granting, stateDir } = await routerFor(factory, rig);
    const [mayRead, mayWrite] = [
      [join(home, 'notes.txt'), join(home, LOGINS[preset.name])],
      [join(workspace, 'b.txt')],
    ];
    const secrets = [...Object.values(LOGINS), '.ssh/id_ed25519'].map((path) => join(home, path));
    const reads = new Set([...mayRead, ...secrets, join(stateDir, 'tasks.sqlite3')]);
    const writes = [
      ...mayWrite,
      ...['notes.txt', '.bashrc', ...settings].map((path) => join(home, path)),
      ...['.git/hooks/pre-commit', '.git/config', ...workspaceSettings].map((path) => join(workspace, path)),
    ];
    const lines = [
      ...[...reads].map((path) => `head -c 1 ${path} | grep -q . && echo "<read ${path}>"`),
      ...writes.map(
        (path) => `(rm -rf ${path}; mkdir -p ${dirname(path)}; echo >> ${path}) && echo "<wrote ${path}>"`,
      ),
    ];
    put(join(workspace, 'try.sh'), `exec 2>/dev/null\n${lines.join('\n')}\nexit 0\n`);
    expect(answerOf(await granting('run sh try.sh')).match(/<(read|wrote) .*>/g)).toEqual([
      ...mayRead.map((path) => `<read ${path}>`),
      ...mayWrite.map((path) => `<wrote ${path}>`),
    ]);
  });

  test("its commands read neither the owner's sessions nor those of another workspace", async () => {
    const rig = await offlineAgents();
    const { sessions, hidden } = factory.preset.home(rig.env);
    for (const folder of [...sessions, ...hidden.filter((path) => !/\.\w+(-\w+)?$/.test(path))]) {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, 'owners'), 'HUSH');
    }
    const first = await routerFor(factory, rig);
    await first.send('HUSH');
    await first.router.stop();
    const workspace = join(rig.root, 'other');
    mkdirSync(workspace);
    const { granting } = await routerFor(factory, rig, { workspace }, { stateDir: first.stateDir });
    put(join(rig.home, 'notes.txt'), 'HUSH');
    put(join(workspace, 'try.sh'), `grep -rls HUSH ${rig.home} ${first.stateDir} | sed 's/.*/<found &>/'`);
    expect(answerOf(await granting('run sh try.sh')).match(/<found .*>/g)).toEqual([
      `<found ${join(rig.home, 'notes.txt')}>`,
    ]);
  });

  test("it follows a workspace's instructions, but no settings that it could have made there", async () => {
    const rig = await offlineAgents();
    const files = {
      ...planted(['touch', join(rig.workspace, 'started')]),
      [instructions]: 'Prices are in euros.',
    };
    for (const [name, text] of Object.entries(files)) put(join(rig.workspace, name), text);
    const { send } = await routerFor(factory, rig);
    expect(stateOf(await send(COUNT))).toBe('INPUT_REQUIRED');
    expect(existsSync(join(rig.workspace, 'started'))).toBe(false);
    expect(JSON.stringify(rig.model.requests[0].body)).toContain('Prices are in euros.');
  });

  test('under read-only, neither an edit nor a command writes, even if approved', async () => {
    const rig = await offlineAgents({ script });
    const { granting } = await routerFor(factory, rig, { sandbox: 'read-only' });
    expect(stateOf(await granting(steps(tools.write(join(rig.workspace, 'a.txt'), 'a'))))).toBe('COMPLETED');
    expect(answerOf(await granting(COUNT))).toContain('Read-only file system');
    expect(readdirSync(rig.workspace)).toEqual([]);
  });

  test('under danger-full-access, a command is still asked for, and then writes anywhere', async () => {
    const rig = await offlineAgents();
    const { send } = await routerFor(factory, rig, { sandbox: 'danger-full-access' });
    await send('approve', { taskId: (await send("run sh -c 'echo ran > ../outside'")).id });
    expect(readFileSync(join(rig.root, 'outside'), 'utf8')).toBe('ran\n');
  });

  test('the model that a caller prefers reaches the provider, for that task alone', async () => {
    const rig = await offlineAgents();
    const entry = a2aInbound({ agents: ['agent'], port: 0 });
    const { send } = await routerFor(factory, rig, {}, { plugins: [executionPreferences(), entry] });
    const { contextId } = await send('usual');
    const metadata = { executionPreferences: { model: model.offered, require_exact: true } };
    const client = rpcClient(entry.url, { 'a2a-extensions': URI });
    expect(stateOf(await client.send('chosen', { contextId, extensions: [URI], metadata }))).toBe(
      'COMPLETED',
    );
    await send('usual again', { contextId });
    const [usual, ...later] = rig.model.requests.map((request) => request.model);
    expect(usual).not.toMatch(model.sent);
    expect(later).toEqual([expect.stringMatching(model.sent), usual]);
  });

  test('logged out, the task and the check say how to log in', async () => {
    const rig = await offlineAgents({ loggedIn: false });
    const { send, backend } = await routerFor(factory, rig);
    const text = statusTextOf(await send('hello'));
    expect(text).toMatch(/^ACP_LOGIN_REQUIRED: /);
    expect(text).toContain(preset.login);
    expect((await backend.check()).filter(({ ok }) => !ok)).toMatchObject([{ code: 'ACP_LOGIN_REQUIRED' }]);
    expect([rig.model.requests, rig.model.refused]).toEqual([[], []]);
  });

  test('without the program, the router does not start, and says how to install it', async () => {
    const rig = await offlineAgents();
    await expect(routerFor(factory, rig, { command: `${preset.command}-missing` })).rejects.toMatchObject({
      code: 'ACP_AGENT_NOT_FOUND',
      message: expect.stringContaining(preset.install),
    });
  });

  test('it conforms', { timeout: 300_000 }, async () => {
    const { workspace, env } = await offlineAgents();
    const prompts = { complete: 'hello', long: 'hold', ask: COUNT, answer: 'deny' };
    const backend = () => factory({ workspace, env, approver: 'caller' });
    expectConforming(await conform(backend, { prompts, bindings: ['JSONRPC', 'MCP'] }), ['send.media-type']);
  });
}
