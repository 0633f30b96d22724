import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { definePlugin } from '../../../core/index.js';
import { answerOf, echoBackend, startRouter, statusTextOf } from '../../../core/router.fixture.js';
import { routerOn, scriptedAgent, scriptedRouter } from '../acp.fixture.js';
import { acp } from '../index.js';

/** What `doctor` does: it checks a backend that has not been started. */
async function findingsFor(options) {
  let host;
  await startRouter({ backend: echoBackend({ start: (given) => void (host = given) }) });
  return acp(options).check(host);
}

describe.each([
  ['is missing', [], { command: 'no-such-agent' }, 'ACP_AGENT_NOT_FOUND', /Install it.*no-such-agent/s],
  ['dies', ['crash'], {}, 'ACP_DID_NOT_START', /exit status 2.*`args`.*unknown flag --acp/s],
  ['hangs', ['mute'], { startSeconds: 0.2 }, 'ACP_AGENT_SILENT', /initialize.*`startSeconds`/],
  [
    'only prints noise',
    [],
    { command: 'sh', args: ['-c', 'echo Welcome; exec sleep 600'], startSeconds: 1 },
    'ACP_NOT_SPOKEN',
    /`args`.*Welcome/s,
  ],
  ['speaks another version', ['future'], {}, 'ACP_VERSION_MISMATCH', /version 99.*Install/],
])('an agent that %s', (_, traits, more, code, words) => {
  test('stops the start and fails the check, with the cause and the fix', async () => {
    const { options, processes } = scriptedAgent(traits, more);
    const problem = { code, message: expect.stringMatching(words) };
    await expect(routerOn(options)).rejects.toMatchObject(problem);
    expect(await findingsFor(options)).toEqual([{ id: 'acp-agent', ok: false, ...problem }]);
    expect(processes()).toEqual([]);
  });
});

test('a fallback stands in for an agent that does not start', async () => {
  const backend = acp(scriptedAgent(['crash']).options);
  const { send } = await startRouter({
    backend,
    fallback: echoBackend({ describe: () => ({ sandbox: 'read-only' }) }),
  });
  expect((await send('hello')).metadata.fallback).toBe('echo');
});

test('noise beside the protocol does no harm, and the check tells of it', async () => {
  const { send, options } = await scriptedRouter(['noisy']);
  expect(answerOf(await send('hello'))).toBe('hello');
  expect((await findingsFor(options))[0]).toMatchObject({
    ok: true,
    message: expect.stringContaining('Welcome'),
  });
});

test('a login is asked for, and counts without a restart of the router', async () => {
  const { send, options, home } = await scriptedRouter(['login']);
  expect(statusTextOf(await send('one'))).toMatch(/^ACP_LOGIN_REQUIRED.*Company login.*Log in/);
  expect((await findingsFor(options))[1]).toMatchObject({ ok: false, code: 'ACP_LOGIN_REQUIRED' });
  writeFileSync(join(home, 'credentials'), '');
  expect(answerOf(await send('two'))).toBe('two');
});

test('a check sends no prompt, and leaves no session and no process', async () => {
  const { options, heard, home, processes } = scriptedAgent();
  expect(await findingsFor(options)).toMatchObject([
    { id: 'acp-agent', ok: true, details: { name: 'scripted', canResume: true } },
    { id: 'acp-session', ok: true, details: { mode: 'bold', modes: ['bold', 'careful'] } },
  ]);
  expect([heard('session/prompt'), readdirSync(home), processes()]).toEqual([[], ['journal'], []]);
});

test('a check of a started backend uses its agent, and leaves it running', async () => {
  const { options, heard } = scriptedAgent([], { mode: 'carful' });
  const backend = acp(options);
  await startRouter({ backend });
  for (const findings of [await backend.check(), await backend.check()])
    expect(findings).toMatchObject([{ ok: true }, { ok: false, code: 'ACP_MODE_NOT_FOUND' }]);
  expect(heard('start')).toHaveLength(1);
});

test("the workspace has to exist, and must not hold the router's state", async () => {
  const { options, workspace } = scriptedAgent();
  const missing = { ...options, workspace: join(workspace, 'shpo') };
  await expect(routerOn(missing)).rejects.toThrow(/agents.agent.backend.workspace: .* is not a folder/);
  expect(await findingsFor(missing)).toMatchObject([{ id: 'acp-workspace', ok: false }]);
  const stateDir = join(workspace, 'state');
  await expect(routerOn(options, { stateDir })).rejects.toMatchObject({ code: 'WITHIN_AGENT_REACH' });
});

test("the router's secrets do not reach the agent", async () => {
  vi.stubEnv('ROUTER_TOKEN', 'secret-0123456789');
  vi.stubEnv('COLOUR', 'blue');
  const plugins = [definePlugin({ name: 'keeper', secrets: ['ROUTER_TOKEN'] })];
  const { send } = await scriptedRouter([], {}, { plugins });
  expect(answerOf(await send('env ROUTER_TOKEN\nsay ,\nenv COLOUR'))).toBe('unset,blue');
});
