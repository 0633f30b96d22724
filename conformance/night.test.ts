import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { rpcClient } from '../adapters/a2a-inbound/inbound.fixture.js';
import { patchOf, repository } from '../adapters/kits/agent/diffs/git.fixture.js';
import { commandIn } from '../cli/cli.fixture.js';
import { isTerminal, stateName } from '../core/index.js';
import { answerOf, statusTextOf } from '../core/router.fixture.js';
import { offlineCodex } from './codex/codex.fixture.js';
import { startWebhookSink } from './crash/callers/webhook-sink.js';
import { TOKENS } from './model/wires/wire.js';

const ESCALATED = {
  login: false,
  sandbox_permissions: 'require_escalated',
  justification: 'The job needs it.',
};
const CALLERS = { alice: 'a-made-up-token-of-alice-0123456789', bob: 'a-made-up-token-of-bob-0123456789' };
const never = () => new Promise(() => undefined);

const plain = (from, to) => Array.from({ length: to - from }, (_, n) => `plain-${from + n}`);
const EVENING = ['stall', 'steered', 'rate-limit', 'allowed', 'denied', 'asks', 'overspends', ...plain(0, 4)];
const LATE = ['cut-off', 'asks-all-night', 'usage-limit', ...plain(4, 10)];

/** Each job first adds a line to a file of its name. Then it meets what its name says. */
function nightlyModel() {
  const counted = {};
  const streaming = new Set();
  async function respond({ prompt, prompts: [job], toolOutputs: { length: steps } }, reply) {
    if (prompt !== job) return reply.say(prompt.startsWith('Use tabs') ? 'With tabs.' : 'Went on.');
    if (steps === 0) return reply.command(`echo ran >> ${job}`, { login: false });
    if (job === 'stall' || steps === 7) await never();
    if (job === 'overspends') return reply.code('');
    if (job === 'steered' || job === 'cut-off') {
      const answer = reply.open();
      streaming.add(job);
      while (await sleep(200, streaming.has(job))) answer.write('.');
      await never();
    }
    if (job === 'rate-limit') return (reply.fail('rate_limit_exceeded', 'Please try again in 2s.'), 'failed');
    if (job === 'usage-limit') {
      const error = { type: 'usage_limit_reached', resets_at: Math.floor(Date.now() / 1000) + 3600 };
      return (reply.refuse(429, '', { error }), 'failed');
    }
    const program = { allowed: 'touch', denied: 'mkdir', asks: 'cp b.txt', 'asks-all-night': 'cp b.txt' }[
      job
    ];
    return program && steps === 1 ? reply.command(`${program} granted`, ESCALATED) : reply.say('Done.');
  }
  async function script(request, reply) {
    const [job] = request.prompts;
    if ((await respond(request, reply)) !== 'failed') counted[job] = (counted[job] ?? 0) + TOKENS.total;
  }
  onTestFinished(() => streaming.clear());
  return { script, counted, streaming };
}

test(
  'a night of twenty jobs ends with each completed or explained, none run twice, and exact usage',
  { timeout: 240_000 },
  async () => {
    const { script, counted, streaming } = nightlyModel();
    const rig = await offlineCodex({ script });
    repository('', rig.workspace);
    const [sink, told] = [await startWebhookSink(), []];
    onTestFinished(() => sink.close());

    const config = join(rig.root, 'night.json');
    const configure = (agent) => {
      const backend = {
        use: 'codex-app-server',
        workspace: 'workspace',
        sandbox: 'workspace-write',
        approvalPolicy: 'on-request',
      };
      const plugins = [
        { use: 'a2a-inbound', port: 0, agents: ['codex'] },
        {
          use: 'bearer-auth',
          callers: Object.fromEntries(
            Object.keys(CALLERS).map((name) => [name, { tokenEnv: `${name}_TOKEN`, requestsPerMinute: 1e6 }]),
          ),
        },
        { use: 'git-worktrees' },
        { use: 'budgets', tokensPerTask: 100 },
        { use: 'approval-rules', allow: ['touch'], deny: ['mkdir'] },
        { use: 'notify', url: sink.open('owner', told, true) },
      ];
      writeFileSync(
        config,
        JSON.stringify({ agents: { codex: { backend, onLimit: 'wait', ...agent } }, plugins }),
      );
    };
    const { start, run } = commandIn(rig.root, {
      ...rig.env,
      alice_TOKEN: CALLERS.alice,
      bob_TOKEN: CALLERS.bob,
    });
    const owner = async (...args) => {
      const { status, stdout, stderr } = await run([...args, '--config', config]);
      expect(status, stderr).toBe(0);
      return stdout;
    };
    const usage = async (...args) => JSON.parse(await owner('usage', '--json', ...args));

    const JOBS = [...EVENING, ...LATE];
    const callerOf = (job) => (JOBS.indexOf(job) % 2 ? 'bob' : 'alice');
    const clientOf = (job) => rpcClient(router.url, { authorization: `Bearer ${CALLERS[callerOf(job)]}` });
    const ids = {};
    const submit = async (job) => (ids[job] = (await clientOf(job).submit(job, { messageId: job })).id);
    const get = (job) => clientOf(job).get(ids[job]);
    const until = (job, holds) =>
      expect
        .poll(async () => holds(await get(job)), { timeout: 120_000, interval: 100, message: job })
        .toBeTruthy();
    const asks = ({ status }) => status.state === 'TASK_STATE_INPUT_REQUIRED';
    const hasEnded = ({ status }) => isTerminal(status.state);
    const tokensOf = (jobs) => jobs.reduce((sum, job) => sum + (counted[job] ?? 0), 0);

    configure({ stallSeconds: 15 });
    let router = await start(['--config', config]);
    for (const job of EVENING) await submit(job);
    await until('stall', (task) => task.metadata.usage);
    await until('steered', () => streaming.has('steered'));

    // The turn that hangs keeps its old setting.
    configure({ stallSeconds: 900 });
    await owner('reload');
    await clientOf('steered').submit('Use tabs.', { taskId: ids.steered });
    await until('asks', asks);
    await clientOf('asks').submit('approve', { taskId: ids.asks });
    for (const job of EVENING) await until(job, hasEnded);

    for (const job of LATE.slice(0, 2)) await submit(job);
    await until('cut-off', () => streaming.has('cut-off'));
    await until('asks-all-night', asks);
    for (const job of LATE.slice(2)) {
      await submit(job);
      await until(job, (task) => task.metadata.resumeAt);
    }
    router.child.kill('SIGKILL');
    await router.exited;
    router = await start(['--config', config]);

    // Callers that are in doubt send again. In the morning, the limit has been raised and the question is seen.
    for (const job of JOBS) expect(ids[job]).toBe(await submit(job));
    await clientOf('usage-limit').submit('Go on.', { taskId: ids['usage-limit'] });
    await clientOf('asks-all-night').submit('deny', { taskId: ids['asks-all-night'] });
    for (const job of LATE) await until(job, hasEnded);

    const FAILURES = { stall: 'TURN_STALLED', overspends: 'BUDGET_EXCEEDED', 'cut-off': 'TURN_INTERRUPTED' };
    const ANSWERS = {
      steered: 'With tabs.',
      'rate-limit': 'Went on.',
      'usage-limit': 'Went on.',
      'asks-all-night': 'Went on.',
    };
    expect(JOBS).toHaveLength(20);
    for (const job of JOBS) {
      const task = await get(job);
      const patch = String(patchOf(task));
      expect({
        job,
        state: stateName(task.status.state),
        result: FAILURES[job] ? statusTextOf(task).split(':')[0] : answerOf(task),
        prompted: rig.turnsOf(job),
        ran: patch.match(/^\+ran$/gm)?.length,
        granted: patch.includes('b/granted'),
        tokens: task.metadata.usage.totalTokens,
      }).toEqual({
        job,
        state: FAILURES[job] ? 'failed' : 'completed',
        result: FAILURES[job] ?? ANSWERS[job] ?? 'Done.',
        prompted: 1,
        ran: 1,
        granted: job === 'allowed' || job === 'asks',
        tokens: counted[job],
      });
    }

    const byCaller = Object.keys(CALLERS).map((caller) => ({
      caller,
      tasks: 10,
      totalTokens: tokensOf(JOBS.filter((job) => callerOf(job) === caller)),
    }));
    expect((await usage('--by', 'caller')).rows).toMatchObject(byCaller);
    expect(await owner('tasks', 'show', ids.denied)).toContain('refused by the rule "mkdir"');

    const jobsToldAs = (wanted) =>
      JOBS.filter((job) => told.some(({ taskId, event }) => taskId === ids[job] && event === wanted));
    await expect.poll(() => jobsToldAs('completed')).toEqual(JOBS.filter((job) => !FAILURES[job]));
    await expect.poll(() => jobsToldAs('failed')).toEqual(Object.keys(FAILURES));
    expect(jobsToldAs('parked')).toEqual(['rate-limit', 'usage-limit']);
    expect(jobsToldAs('asked')).toContain('asks-all-night');
  },
);
