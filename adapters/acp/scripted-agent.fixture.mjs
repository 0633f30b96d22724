// An ACP agent on the official SDK. Its arguments are its traits; each line of a prompt is a step of `STEPS`, and any
// other prompt is answered with all prompts of its session. It keeps sessions, and a journal of requests, in AGENT_HOME.
import { spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { setInterval } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk';

const has = (trait) => process.argv.includes(trait);
const steering = process.argv.find((trait) => trait.startsWith('steering='))?.split('=')[1];
const inHome = (name) => join(process.env.AGENT_HOME, name);
const record = (method, params) =>
  appendFileSync(inHome('journal'), `${JSON.stringify({ method, ...params })}\n`);
const never = () => new Promise(() => setInterval(() => {}, 1000));
let loggedIn = !has('login') || existsSync(inHome('credentials'));

const OPTIONS = ['allow_always', 'reject_always', 'allow_once', 'reject_once'].map((kind) => ({
  kind,
  optionId: kind,
  name: kind,
}));
const MODES = ['bold', 'careful'];
const modeOption = {
  id: 'm',
  name: 'Mode',
  category: 'mode',
  type: 'select',
  currentValue: 'bold',
  options: MODES.map((value) => ({ value, name: value })),
};
const MODELS = ['small', 'large'];
const modelOption = (currentValue) => ({
  ...modeOption,
  id: 'llm',
  category: 'model',
  currentValue,
  options: MODELS.map((value) => ({ value, name: value })),
});
const models = (current) => ({
  ...(has('config-models') && { configOptions: [modelOption(current)] }),
  ...(has('draft-models') && {
    models: { currentModelId: current, availableModels: MODELS.map((modelId) => ({ modelId })) },
  }),
});
const modes = has('config-modes')
  ? { configOptions: [modeOption] }
  : { modes: { currentModeId: 'bold', availableModes: MODES.map((id) => ({ id, name: id })) } };

async function permit({ client, sessionId, update }, command, options, requestOptions) {
  const toolCallId = randomUUID();
  await update({
    sessionUpdate: 'tool_call',
    toolCallId,
    title: command,
    kind: 'execute',
    rawInput: { command },
  });
  const request = { sessionId, toolCall: { toolCallId }, options };
  const { outcome } = await client.request('session/request_permission', request, requestOptions);
  record('decided', { command, choice: outcome.optionId ?? outcome.outcome });
  if (has('slow-tools')) {
    await sleep(2000);
    record('ran', { command });
  }
  await update({ sessionUpdate: 'tool_call_update', toolCallId, status: 'completed' });
}

/** A step that returns something ends the turn with that response. */
const STEPS = {
  say: ({ say }, text) => say(text),
  send: ({ update }, json) => update(JSON.parse(json)),
  end: (_, json) => JSON.parse(json),
  cwd: ({ say, session }) => say(session.cwd),
  env: ({ say }, name) => say(process.env[name] ?? 'unset'),
  model: ({ say, sessionId }) => say(modelOf(sessionId)),
  sh({ say, session }, command) {
    const { stdout, stderr } = spawnSync('sh', ['-c', command], { cwd: session.cwd, encoding: 'utf8' });
    return say(stdout + stderr);
  },
  write: ({ session }, name) => writeFileSync(join(session.cwd, name), 'written\n'),
  hold: ({ canceled }) => canceled.then(() => ({ stopReason: 'cancelled' })),
  'finish-on-cancel': ({ canceled }) => canceled.then(() => ({ stopReason: 'end_turn' })),
  deaf: never,
  die: () => process.exit(3),
  throw: (_, text) => Promise.reject(new Error(text)),
  refuse: (_, json) => Promise.reject(new RequestError(...JSON.parse(json))),
  async think({ update }, times) {
    for (let count = 0; count < Number(times); count++) {
      await update({ ...chunk('Hm.'), sessionUpdate: 'agent_thought_chunk' });
      await sleep(50);
    }
  },
  wait: (_, ms) => sleep(Number(ms)),
  async until({ session }, name) {
    while (!existsSync(join(session.cwd, name))) await sleep(20);
  },
  daemon: () =>
    void spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], {
      detached: true,
      stdio: 'ignore',
    }).unref(),
  child: ({ session }, seconds) => void spawn('sleep', [seconds], { cwd: session.cwd, stdio: 'ignore' }),
  detach: ({ session }, seconds) =>
    void spawn('sleep', [seconds], { cwd: session.cwd, stdio: 'ignore', detached: true }),
  tool: ({ update }) => update({ sessionUpdate: 'tool_call', toolCallId: randomUUID(), title: 'Work' }),
  ask: (turn, command) => permit(turn, command, OPTIONS),
  'ask-both': (turn) =>
    Promise.all(['one', 'two'].map((command) => permit(turn, command, OPTIONS))).then(() => {}),
  'ask-always': (turn, command) => permit(turn, command, OPTIONS.slice(0, 2)),
  'ask-until-signal': (turn, command) => {
    const withdrawal = new globalThis.AbortController();
    process.once('SIGUSR2', () => withdrawal.abort());
    return permit(turn, command, OPTIONS, { cancellationSignal: withdrawal.signal });
  },
};

const sessions = new Map();
let opened = 0;
const promptsOf = (sessionId) => JSON.parse(readFileSync(inHome(sessionId), 'utf8'));
const modelOf = (sessionId) =>
  existsSync(inHome(`${sessionId}.model`)) ? readFileSync(inHome(`${sessionId}.model`), 'utf8') : MODELS[0];
const setModel = (sessionId, model) => writeFileSync(inHome(`${sessionId}.model`), model);
const chunk = (text) => ({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });

function open({ sessionId, cwd }) {
  if (!loggedIn && !has('login-at-prompt')) throw RequestError.authRequired();
  if (!existsSync(inHome(sessionId))) throw RequestError.resourceNotFound(sessionId);
  sessions.set(sessionId, { cwd });
  return { ...modes, ...models(modelOf(sessionId)) };
}

async function prompt({ params: { sessionId, prompt: blocks }, client }) {
  if (!loggedIn) throw RequestError.authRequired();
  const session = sessions.get(sessionId);
  const text = blocks.findLast(({ type }) => type === 'text')?.text ?? '';
  const prompts = [...promptsOf(sessionId), text];
  writeFileSync(inHome(sessionId), JSON.stringify(prompts));
  const update = (update) => client.notify('session/update', { sessionId, update });
  const say = (text) => update(chunk(text));
  const canceled = new Promise((resolve) => (session.cancel = resolve));
  // Of a request to fix a check, it follows the last line of the check's output.
  const lines = text.startsWith('Your changes') ? text.split('\n').slice(-1) : text.split('\n');
  const steps = lines.map((line) => /^(\S*) ?(.*)$/.exec(line));
  if (!Object.hasOwn(STEPS, steps[0][1])) {
    for (const word of prompts.join(' | ').split(/(?= )/)) await say(word);
    return { stopReason: 'end_turn' };
  }
  for (const [, name, rest] of steps) {
    const response = await STEPS[name]({ client, sessionId, session, update, say, canceled }, rest);
    if (response) return response;
  }
  return { stopReason: 'end_turn' };
}

const HANDLERS = {
  initialize: () => ({
    protocolVersion: has('future') ? 99 : PROTOCOL_VERSION,
    agentInfo: { name: 'scripted', version: '1.0.0' },
    _meta: { steering: { supported: steering !== undefined } },
    authMethods: [
      { id: 'sso', name: 'Company login' },
      { id: 'scripted-api-key', name: 'Key' },
      { id: 'pair', name: 'Pair', type: 'env_var', vars: [{ name: 'PAIR_ID' }, { name: 'PAIR_WORD' }] },
    ],
    agentCapabilities: {
      loadSession: !has('forgetful'),
      promptCapabilities: { image: has('image'), audio: has('audio'), embeddedContext: has('embedded') },
      sessionCapabilities: {
        close: {},
        delete: {},
        ...(!has('forgetful') && !has('load-only') && { resume: {} }),
      },
    },
  }),
  authenticate() {
    if (process.env.SCRIPTED_API_KEY === 'wrong') throw new Error('The key is wrong.');
    loggedIn = true;
    return {};
  },
  'session/new': ({ params: { cwd } }) => {
    if (has('slow-session') && opened++ > 0) return never();
    if (has('helper')) spawn('sleep', ['99'], { stdio: 'ignore' });
    const sessionId = randomUUID();
    writeFileSync(inHome(sessionId), '[]');
    return { sessionId, ...open({ sessionId, cwd }) };
  },
  'session/resume': ({ params }) => open(params),
  'session/load': async ({ params, client }) => {
    const response = open(params);
    const { sessionId } = params;
    for (const text of promptsOf(sessionId))
      await client.notify('session/update', { sessionId, update: chunk(`replayed ${text}`) });
    return response;
  },
  'session/close': ({ params }) => void sessions.delete(params.sessionId),
  'session/delete': ({ params }) => rmSync(inHome(params.sessionId)),
  'session/set_mode': () => ({}),
  'session/set_config_option'({ params: { sessionId, configId, value } }) {
    if (configId === 'llm') setModel(sessionId, value);
    return { configOptions: [] };
  },
  'session/prompt': async (request) => ({
    ...(has('counting') && { usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15 } }),
    ...(await prompt(request)),
  }),
};

record('start');
if (has('noisy')) console.log('Welcome to the scripted agent!');
if (has('titled')) process.stdout.write('\x1b]0;my {agent}\x07\x1b[?25l');
if (has('crash')) {
  await new Promise((resolve) => process.stderr.write('unknown flag --acp\n', resolve));
  process.exit(2);
}
if (has('stubborn')) {
  process.on('SIGTERM', () => {});
  void never();
}
if (has('mute')) await never();

const app = agent({ name: 'scripted' }).onNotification('session/cancel', ({ params }) => {
  record('session/cancel', params);
  sessions.get(params.sessionId).cancel();
});
for (const [method, handler] of Object.entries(HANDLERS))
  app.onRequest(method, (context) => (record(method, context.params), handler(context)));
app.onRequest(
  'session/set_model',
  (params) => params,
  ({ params }) => (setModel(params.sessionId, params.modelId), {}),
);
app.onRequest(
  '_session/steering',
  (params) => params,
  ({ params }) => (record('_session/steering', params), { outcome: steering }),
);
app.connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
await once(process.stdin, 'end');
if (!has('stubborn')) process.exit();
