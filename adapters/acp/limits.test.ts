import { expect, onTestFinished, test, vi } from 'vitest';
import { answerOf, statusTextOf } from '../../core/router.fixture.js';
import { claudeCode } from '../claude-code/index.js';
import { geminiCli } from '../gemini-cli/index.js';
import { patchOf, repository } from '../kits/agent/diffs/git.fixture.js';
import { opencode } from '../opencode/index.js';
import { routerOn, scriptedAgent, scriptedRouter, sending } from './acp.fixture.js';
import { firstResetIn, limitIn } from './limits.js';

const NOW = '2030-01-01T00:00:00.000Z';
const IN_AN_HOUR = '2030-01-01T01:00:00.000Z';
const claude = (errorKind, words) => [claudeCode, -32603, `Internal error: ${words}`, { errorKind }];
const gemini = (code, words) => [geminiCli, code, words, {}];
const open = (errorName, words) => [opencode, -32603, `Internal error: ${words}`, { errorName }];
const SPENDING = 'You have reached your specified API usage limits.';

test.each(
  [
    [claude('rate_limit', 'API Error: Request rejected (429) · Too many'), 'rate'],
    [claude('rate_limit', "You've hit your 5-hour limit · resets 1am (UTC)"), 'usage', IN_AN_HOUR],
    [claude('billing_error', 'Credit balance is too low'), 'usage'],
    [
      claude('unknown', `API Error: 400 ${SPENDING} You will regain access on 2030-01-01 at 01:00 UTC.`),
      'usage',
      IN_AN_HOUR,
    ],
    [claude('unknown', `API Error: 400 No tool is called "${SPENDING}"`)],
    [claude(undefined, "You've hit your 5-hour limit")],
    [gemini(429, 'Resource has been exhausted'), 'rate'],
    [gemini(429, 'You exceeded your current quota. Please retry in 3600s.'), 'rate', IN_AN_HOUR],
    [gemini(429, 'Please retry in 250ms.'), 'rate'],
    [gemini(429, 'You have exhausted your daily quota on this model.'), 'usage'],
    [
      gemini(429, 'You have exhausted your capacity. Your quota will reset after 0h59m60s.'),
      'usage',
      IN_AN_HOUR,
    ],
    [gemini(429, 'Please retry in 99999999999999999999s.'), 'rate'],
    [gemini(400, '429 Resource has been exhausted')],
    [open('APIError', 'Rate limit reached'), 'rate'],
    [open('APIError', 'You exceeded your current quota'), 'usage'],
    [open('APIError', 'Insufficient credits'), 'usage'],
    [open('APIError', 'No tool is called "Rate limit reached"')],
    [open('UnknownError', 'Rate limit reached')],
  ].map(([[{ preset }, ...error], kind, at]) => [preset.name, error, kind, at, preset]),
)('%s: %j is the limit %s until %s', (_, [code, message, data], kind, at, preset) => {
  vi.setSystemTime(NOW);
  onTestFinished(() => void vi.useRealTimers());
  const meters = [
    { status: 'ok', resetsAt: '2030-01-01T00:30:00Z' },
    ...['2030-01-05T00:00:00Z', IN_AN_HOUR, NOW, 'soon'].map((resetsAt) => ({
      status: 'exceeded',
      resetsAt,
    })),
  ];
  const quotaResetsAt = firstResetIn({ pools: [{ meters }, null] });
  const limit = limitIn({ code, message, data, quotaResetsAt }, preset.limitIn);
  expect([limit?.kind, limit?.resetsAt?.toISOString()]).toEqual([kind, at]);
});

const resetsAt = new Date(Date.now() + 3_600_000).toISOString();
const LIMIT = `refuse ${JSON.stringify([-32003, 'Quota exceeded', { resetsAt }])}`;
const waiting = { agent: { onLimit: 'wait' } };
const parked = ({ get }, id) => expect.poll(async () => (await get(id)).metadata.resumeAt).toBe(resetsAt);

test("the protocol's own error fails the task with the reset time, and no words do", async () => {
  const { send } = await scriptedRouter();
  expect((await send(LIMIT)).metadata).toMatchObject({ errorCode: 'provider_usage_limit', resetsAt });
  expect((await send('throw 429 Quota exceeded')).metadata.errorCode).toBe('acp_turn_failed');
  expect((await send('say Quota exceeded')).status.state).toBe('TASK_STATE_COMPLETED');
});

test.each(['in', 'outside'])(
  '%s git, the patch has what was changed before a wait and a restart',
  async (where) => {
    const agent = scriptedAgent();
    if (where === 'in') repository('', agent.workspace);
    const writing = (name) => {
      const content = [{ type: 'diff', path: `${agent.workspace}/${name}`, newText: 'written\n' }];
      const call = { toolCallId: name, title: name, kind: 'edit', status: 'completed', content };
      return `write ${name}\n${sending({ sessionUpdate: 'tool_call', ...call })}`;
    };
    const first = await routerOn(agent.options, waiting);
    const { id } = await first.submit(`${writing('early')}\n${LIMIT}`);
    await parked(first, id);
    const { send } = await first.restart();
    const task = await send(`${writing('late')}\nsay Done.`, { taskId: id });
    expect(answerOf(task)).toBe('Done.');
    expect(patchOf(task).match(/^\+\+\+ .*/gm)).toEqual(['+++ b/early', '+++ b/late']);
  },
);

test('an agent that has lost its session while the task waited is not asked to continue', async () => {
  const first = await scriptedRouter(['forgetful'], {}, waiting);
  const { id } = await first.submit(LIMIT);
  await parked(first, id);
  const { send } = await first.restart();
  expect(statusTextOf(await send('wake', { taskId: id }))).toMatch(/^ACP_SESSION_LOST: /);
  expect(first.heard('session/prompt')).toHaveLength(1);
});
