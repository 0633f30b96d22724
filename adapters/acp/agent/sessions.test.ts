import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { answerOf, collect, statusTextOf, tempFolder } from '../../../core/router.fixture.js';
import { scriptedRouter, sending } from '../acp.fixture.js';

test('each context is a session of one process', async () => {
  const { send, heard } = await scriptedRouter();
  const [a, b] = await Promise.all([send('a'), send('b')]);
  expect(answerOf(await send('a2', { contextId: a.contextId }))).toBe('a | a2');
  expect(answerOf(await send('b2', { contextId: b.contextId }))).toBe('b | b2');
  expect(a.metadata.acpSessionId).not.toBe(b.metadata.acpSessionId);
  expect(heard('start')).toHaveLength(1);
});

test.each([
  ['session/resume', []],
  ['session/load', ['load-only']],
])('after a restart %s brings the history back, and shows none of it', async (method, traits) => {
  const first = await scriptedRouter(traits);
  const { contextId } = await first.send('one');
  const { stream, get } = await first.restart();
  const events = await collect(await stream('two', { contextId }));
  expect(JSON.stringify(events)).not.toMatch(/replayed|historyLost/);
  expect(answerOf(await get(events[0].task.id))).toBe('one | two');
  expect(first.heard(method)).toHaveLength(1);
});

test.each([
  ['the agent cannot resume', ['forgetful'], () => {}],
  ['the session is gone', [], ({ home }, task) => rmSync(join(home, task.metadata.acpSessionId))],
  ['the workspace is another', [], () => ({ workspace: tempFolder() })],
])('if %s, caller and agent are told that history was lost', async (_, traits, change) => {
  const first = await scriptedRouter(traits);
  const before = await first.send('one');
  const { contextId } = before;
  const { send } = await first.restart(change(first, before));
  const lost = await send('two', { contextId });
  expect([answerOf(lost), lost.metadata.historyLost]).toEqual(['two', true]);
  expect(statusTextOf(lost)).toContain('without its history');
  expect(first.heard('session/prompt')[1].prompt[0].text).toContain('were lost');
  const next = await send('three', { contextId });
  expect([answerOf(next), next.metadata.historyLost]).toEqual(['two | three', undefined]);
});

test('an idle session is closed, and resumed when it is needed', async () => {
  const { send, heard } = await scriptedRouter([], { idleSeconds: 0 });
  const { contextId } = await send('one');
  await expect.poll(() => heard('session/close')).toHaveLength(1);
  expect(answerOf(await send('two', { contextId }))).toBe('one | two');
});

test('closing a context closes its session', async () => {
  const { send, heard, router } = await scriptedRouter();
  const { contextId, metadata } = await send('one');
  await router.contexts.close(contextId, { agent: 'agent' });
  expect(heard('session/close')).toMatchObject([{ sessionId: metadata.acpSessionId }]);
});

test.each([
  ['session/set_mode', [], { modeId: 'careful' }],
  ['session/set_config_option', ['config-modes'], { configId: 'm', value: 'careful' }],
])('the mode is set by %s, and again once the agent may have changed it', async (method, traits, params) => {
  const { send, heard } = await scriptedRouter(traits, { mode: 'careful' });
  const change = sending({ sessionUpdate: 'current_mode_update', currentModeId: 'bold' });
  for (const prompt of ['one', change, 'three', 'four']) await send(prompt, { contextId: 'c' });
  expect(heard(method)).toMatchObject([params, params]);
});

test('with a mode that the agent lacks, nothing runs', async () => {
  const { send, heard } = await scriptedRouter([], { mode: 'carful' });
  expect(statusTextOf(await send('one'))).toMatch(/^ACP_MODE_NOT_FOUND.*one of: bold, careful/);
  expect(heard('session/prompt')).toEqual([]);
});
