import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { client, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk';
import { expect, onTestFinished } from 'vitest';
import { acpInbound } from '../../../adapters/acp-inbound/index.js';
import { Asker } from '../../../adapters/kits/agent/index.js';
import { CODEX_BIN } from '../../../conformance/codex/codex.fixture.js';
import { deferred } from '../../../core/control/index.js';
import { errors, RouterError, textOf } from '../../../core/index.js';
import { aborted, chunk, promptOf, startRouter, tempFolder } from '../../../core/router.fixture.js';
import { MAIN } from '../../cli.fixture.js';

export const textIn = (updates, kind = 'agent_message_chunk') =>
  updates.map(({ sessionUpdate, content }) => (sessionUpdate === kind ? (content.text ?? '') : '')).join('');

/** Each tool call as an editor has it after these updates. */
export function toolCallsIn(updates) {
  const calls = new Map();
  for (const { sessionUpdate, ...call } of updates) {
    if (!sessionUpdate.startsWith('tool_call')) continue;
    expect(calls.has(call.toolCallId)).toBe(sessionUpdate === 'tool_call_update');
    calls.set(call.toolCallId, { ...calls.get(call.toolCallId), ...call });
  }
  return [...calls.values()];
}

/** The official client on a new `a2a-router acp`. It has a session, unless it is given the id of one to load or resume. */
export async function editorOn({
  home,
  env,
  args = ['--agent', 'agent'],
  cwd = home,
  capabilities,
  load,
  resume,
}) {
  const child = spawn(process.execPath, [MAIN, 'acp', ...args], {
    cwd,
    env: { PATH: `${dirname(CODEX_BIN)}:${process.env.PATH}`, HOME: home, ...env },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const exited = once(child, 'close');
  const close = () => (child.kill('SIGKILL'), exited);
  onTestFinished(close);

  const [updates, requests] = [[], []];
  const { agent } = client()
    .onNotification('session/update', ({ params }) => void updates.push(params.update))
    .onRequest('session/request_permission', ({ params, signal }) => {
      const { promise, resolve } = deferred();
      const choose = (kind) => {
        const { optionId } = params.options.find((option) => option.kind === kind);
        resolve({ outcome: { outcome: 'selected', optionId } });
      };
      requests.push({
        ...params.toolCall,
        withdrawn: signal,
        allow: () => choose('allow_once'),
        deny: () => choose('reject_once'),
        dismiss: () => resolve({ outcome: { outcome: 'cancelled' } }),
      });
      return promise;
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));

  const hello = await agent.request('initialize', {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: capabilities ?? {},
  });
  const place = { cwd, mcpServers: [{ name: 'own', command: '/no/such/server', args: [], env: [] }] };
  const sessionId = load ?? resume ?? (await agent.request('session/new', place)).sessionId;
  if (load ?? resume) await agent.request(load ? 'session/load' : 'session/resume', { ...place, sessionId });
  return {
    agent,
    hello,
    pid: child.pid,
    sessionId,
    updates,
    requests,
    close,
    cancel: () => agent.notify('session/cancel', { sessionId }),
    /** Resolves with the stop reason or the error, and with what was shown meanwhile. */
    async prompt(content) {
      const from = updates.length;
      const prompt = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
      const response = await agent
        .request('session/prompt', { sessionId, prompt })
        .catch((error) => ({ error }));
      return { ...response, updates: updates.slice(from), text: textIn(updates.slice(from)) };
    },
    said: (text) => expect.poll(() => textIn(updates)).toContain(text),
    async request(at = 0) {
      await expect.poll(() => requests.length).toBeGreaterThan(at);
      return requests[at];
    },
  };
}

/** Does what the first word of its prompt names, and else echoes it. */
export function scriptedBackend(description = {}) {
  const [runs, decisions, released] = [[], [], deferred()];
  const rest = async function* (turn) {
    await Promise.race([released.promise, aborted(turn.signal)]);
    if (turn.signal.reason === 'shutdown') throw errors.noProof();
    turn.signal.throwIfAborted();
    yield chunk('before after', { lastChunk: true });
  };
  const scripts = {
    async *hold(turn) {
      yield chunk('before ');
      yield* rest(turn);
    },
    async *ask(turn) {
      yield chunk(`It is ${textOf((await turn.ask('Which colour?')).parts)}.`);
    },
    async *login(turn) {
      await turn.ask('Password?', { private: true });
      yield chunk('before ');
      yield* rest(turn);
    },
    async *draft(turn) {
      yield { activity: { kind: 'toolCall', id: 't', name: 'search', state: 'completed' } };
      yield chunk('Roses are');
      yield chunk(` ${textOf((await turn.ask('Which colour?')).parts)}.`, { append: true });
    },
    async *approve(turn) {
      const asker = new Asker(turn, { approver: 'operator' });
      const request = { kind: 'command', summary: 'Run make?', details: { command: 'make' } };
      const { type } = turn.question ? (await asker.resume()).decision : await asker.ask(request);
      decisions.push(type);
      yield chunk(`I got a ${type}.`);
    },
    async *work() {
      const command = { kind: 'command', id: 'c', command: 'make' };
      yield { activity: { kind: 'plan', steps: [{ text: 'Build', state: 'running' }] } };
      yield { status: { message: 'Running: make' }, activity: { ...command, state: 'running' } };
      yield { activity: { ...command, state: 'completed', exitCode: 0, output: 'ok' } };
      yield chunk('It ');
      yield chunk('is', { append: true });
      yield chunk('It is built.', { lastChunk: true });
    },
    async *fail() {
      throw new RouterError('OUT_OF_PAPER', 'Add some.');
    },
    async *vanish() {
      throw new RouterError('LINE_DEAD', 'The line went dead.', { outcome: 'unknown' });
    },
  };
  return {
    name: 'scripted',
    runs,
    decisions,
    release: released.resolve,
    describe: () => description,
    async *run(turn) {
      const script = turn.question ? 'approve' : promptOf(turn).split(' ')[0];
      if (!turn.question) runs.push(turn.message.parts);
      yield* scripts[script]?.(turn) ?? [chunk(`Re: ${promptOf(turn)}`)];
    },
    async *recover(turn) {
      if (!promptOf(turn).startsWith('hold')) throw errors.noProof();
      yield* rest(turn);
    },
  };
}

/** A router in this process, and the way to open editors on it. */
export async function served(backend = scriptedBackend(), { plugins = [], ...agent } = {}) {
  const [home, stateDir] = [tempFolder(), tempFolder()];
  const env = { A2A_ROUTER_STATE_DIR: stateDir };
  const start = () =>
    startRouter(
      { backend, recheckSeconds: 0, ...agent },
      { stateDir, plugins: [acpInbound({}), ...plugins] },
    );
  return {
    ...(await start()),
    start,
    backend,
    home,
    env,
    open: (options) => editorOn({ home, env, ...options }),
  };
}
