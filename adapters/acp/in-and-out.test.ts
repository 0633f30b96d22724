import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../core/index.js';
import { answerOf, collect, statusTextOf, streamedAnswer } from '../../core/router.fixture.js';
import { gitWorktrees } from '../../plugins/index.js';
import { ending, routerOn, scriptedAgent, scriptedRouter, sending } from './acp.fixture.js';

const base64 = (text) => Buffer.from(text).toString('base64');
const edit = (toolCallId, diff, status) => [
  sending({
    sessionUpdate: 'tool_call',
    toolCallId,
    title: `Edit ${toolCallId}`,
    content: [{ type: 'diff', ...diff }],
  }),
  sending({ sessionUpdate: 'tool_call_update', toolCallId, status }),
];

describe('what comes out', () => {
  test('the answer streams, tool calls are statuses, and it ends whole in one part', async () => {
    const { stream, get } = await scriptedRouter();
    const thought = sending({ sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'Hm.' } });
    const notice = sending({ sessionUpdate: 'notice', severity: 'warning', title: 'Low on credit' });
    const call = sending({ sessionUpdate: 'tool_call', toolCallId: '1', title: 'Read a.txt' });
    const events = await collect(
      await stream([thought, 'say Look', 'say ing.', call, notice, 'say Done.'].join('\n')),
    );

    const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts[0].text || []);
    expect(chunks).toEqual(['Look', 'ing.', '\n\nDone.']);
    expect(streamedAnswer(events)).toBe('Looking.\n\nDone.');
    const notes = events.flatMap(({ statusUpdate }) =>
      statusUpdate?.status.message
        ? [[statusUpdate.status.state, textOf(statusUpdate.status.message.parts)]]
        : [],
    );
    expect(notes).toEqual([
      ['TASK_STATE_WORKING', 'Tool: Read a.txt'],
      ['TASK_STATE_WORKING', 'Low on credit'],
    ]);
    const task = await get(events[0].task.id);
    expect(task.status.state).toBe('TASK_STATE_COMPLETED');
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([[{ text: 'Looking.\n\nDone.' }]]);
  });

  test('completed edits, media, the plan and usage come with the task', async () => {
    const { send, workspace } = await scriptedRouter();
    const image = { type: 'image', mimeType: 'image/png', data: base64('png') };
    const usage = { inputTokens: 3, outputTokens: 2, totalTokens: 5 };
    const steps = [
      ...edit('a', { path: join(workspace, 'a.txt'), oldText: 'one\n', newText: 'two\n' }, 'completed'),
      ...edit('b', { path: join(workspace, 'b.txt'), newText: 'never\n' }, 'failed'),
      sending({ sessionUpdate: 'agent_message_chunk', content: image }),
      sending({
        sessionUpdate: 'plan',
        entries: [{ content: 'Edit', priority: 'high', status: 'completed' }],
      }),
      sending({ sessionUpdate: 'usage_update', used: 5, size: 100 }),
      'say Done.',
      ending({ stopReason: 'end_turn', usage }),
    ];
    const task = await send(steps.join('\n'));
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([
      [{ text: 'Done.' }],
      [{ text: '--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-one\n+two\n', mediaType: 'text/x-diff' }],
      [{ raw: image.data, mediaType: 'image/png' }],
    ]);
    const plan = [{ step: 'Edit', status: 'completed' }];
    expect(task.metadata).toMatchObject({ usage, plan, sessionUsage: { used: 5, size: 100 } });
  });

  test('an edit that is too large to compare is still a patch that applies', async () => {
    const { send, workspace } = await scriptedRouter();
    const diff = { path: join(workspace, 'big.txt'), newText: 'line\n'.repeat(1500) };
    const task = await send(edit('a', diff, 'completed').join('\n'));
    const input = task.artifacts[1].parts[0].text;
    const counted = execFileSync('git', ['apply', '--numstat'], { cwd: workspace, input, encoding: 'utf8' });
    expect(counted).toBe('1500\t0\tbig.txt\n');
    expect(statusTextOf(task)).toBe('The agent finished without a text answer.');
  });

  test.each([
    ['max_tokens', 'FAILED', /^ACP_MAX_TOKENS/],
    ['max_turn_requests', 'FAILED', /^ACP_MAX_TURN_REQUESTS/],
    ['refusal', 'REJECTED', /refused to go on/],
    ['cancelled', 'CANCELED', /broke off its turn by itself/],
    ['tired', 'FAILED', /^ACP_UNKNOWN_STOP_REASON.*tired/],
  ])('the stop reason %s ends the task %s, with what had been said', async (stopReason, state, words) => {
    const { send } = await scriptedRouter();
    const task = await send(`say Half of it\n${ending({ stopReason })}`);
    expect(task.status.state).toBe(`TASK_STATE_${state}`);
    expect(statusTextOf(task)).toMatch(words);
    expect(statusTextOf(task)).toContain('Half of it');
    expect(answerOf(task)).toBe('');
  });

  test("an error fails the task in the agent's words, without addresses", async () => {
    const { send } = await scriptedRouter();
    const task = await send('throw overloaded at http://127.0.0.1/v1?key=1');
    expect(statusTextOf(task)).toMatch(/^ACP_TURN_FAILED: .*overloaded at …\)/);
  });

  test('a turn that codex-acp marks as failed fails, whatever its stop reason', async () => {
    const { send } = await scriptedRouter();
    const _meta = { codex: { threadStatus: { type: 'systemError' } } };
    const task = await send(`${sending({ sessionUpdate: 'session_info_update', _meta })}\nsay No such model`);
    expect(statusTextOf(task)).toMatch(/^ACP_TURN_FAILED: .*No such model/);
  });
});

describe('what goes in', () => {
  const png = { raw: base64('png'), mediaType: 'image/png' };
  const notes = { raw: base64('milk'), mediaType: 'text/plain', filename: 'notes.txt' };

  test('an agent without prompt capabilities gets text, data, links and text files, and the rest is refused', async () => {
    const { send, heard, router } = await scriptedRouter();
    expect(router.describe('agent').inputModes).toEqual(['text/plain', 'text/*', 'application/json']);
    const link = { url: 'file:///a.md', mediaType: 'text/markdown' };
    await send('', { parts: [{ text: 'hi' }, { data: { a: 1 } }, link, notes] });
    expect(heard('session/prompt')[0].prompt).toEqual([
      { type: 'text', text: 'hi' },
      { type: 'text', text: 'Attached JSON:\n{"a":1}' },
      { type: 'resource_link', uri: link.url, name: link.url, mimeType: 'text/markdown' },
      { type: 'text', text: 'Attached file "notes.txt":\nmilk' },
    ]);
    for (const part of [png, { raw: '/w==', mediaType: 'text/plain' }])
      await expect(send('', { parts: [part] })).rejects.toMatchObject({ code: 'CONTENT_TYPE_NOT_SUPPORTED' });
    await expect(send(' ')).rejects.toMatchObject({ code: 'INVALID_PARAMS' });
  });

  test('images, audio and other files reach an agent that takes them', async () => {
    const { send, heard, router } = await scriptedRouter(['image', 'audio', 'embedded']);
    expect(router.describe('agent').inputModes.slice(3)).toEqual(['image/*', 'audio/*', '*/*']);
    const files = [png, { raw: base64('wav'), mediaType: 'audio/wav' }, notes, { raw: base64('zip') }];
    await send('', { parts: files });
    expect(heard('session/prompt')[0].prompt).toMatchObject([
      { type: 'image', data: png.raw },
      { type: 'audio', data: base64('wav') },
      { type: 'resource', resource: { uri: 'attachment:notes.txt', text: 'milk' } },
      { type: 'resource', resource: { blob: base64('zip'), mimeType: 'application/octet-stream' } },
    ]);
  });

  test('a message is never sent as a slash command', async () => {
    const { send } = await scriptedRouter();
    expect(answerOf(await send('/logout'))).toBe('Message:\n/logout');
  });

  test('with git-worktrees the agent works in the worktree', async () => {
    const { options, workspace } = scriptedAgent();
    const git = (...args) =>
      execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@t', ...args], {
        cwd: workspace,
        encoding: 'utf8',
      });
    git('init', '-q');
    git('commit', '-q', '--allow-empty', '-m', 'first');
    const { send } = await routerOn(options, { plugins: [gitWorktrees({ agents: ['agent'] })] });
    const task = await send('write a.txt');
    expect(git('show', `${task.metadata.branch}:a.txt`)).toBe('written\n');
    expect(existsSync(join(workspace, 'a.txt'))).toBe(false);
  });
});
