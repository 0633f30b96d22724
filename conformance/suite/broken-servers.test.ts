import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { definePlugin } from '../../core/index.js';
import { chunk } from '../../core/router.fixture.js';
import { URI } from '../../plugins/execution-preferences/request.js';
import { conform } from '../index.js';
import { brokenServer } from './broken-server.fixture.js';
import { goodServer, obligingBackend, PROMPTS, TOKENS } from './suite.fixture.js';

const ALICE = `Bearer ${TOKENS.ALICE_TOKEN}`;

const onResult = (name, change) => ({
  result: (result, call) => void (call.method === name && change(result, call)),
});
const onParams = (name, change) => ({
  request: (call) => void (call.method === name && change(call.params, call)),
});
const onEvent = (kind, change) => ({ event: (event) => void (event[kind] && change(event[kind])) });
const swapping = (from, to) => ({ reply: ({ error }) => void (error?.code === from && (error.code = to)) });
const answering = (name, answer) => ({ request: ({ method }) => method === name && answer });
const withHeaders = (headers) => ({ request: (call) => void Object.assign(call.headers, headers) });
const asAliceFor = (pattern) => ({
  request: ({ method, headers }) => void (pattern.test(method) && (headers.authorization = ALICE)),
});
const webhookOf = ({ configuration }) => configuration?.taskPushNotificationConfig ?? {};
const rest = (fault) => ({ ...fault, binding: 'HTTP+JSON' });
const legacy = (fault) => ({ ...fault, binding: 'JSONRPC 0.3' });

const declaringPreferences = { card: ({ capabilities }) => capabilities.extensions.push({ uri: URI }) };

function failingOnDrop() {
  let isDropped = false;
  return {
    ...onParams('SendStreamingMessage', (_, { response }) => response.on('close', () => (isDropped = true))),
    ...onResult('GetTask', ({ status }) => isDropped && (status.state = 'TASK_STATE_FAILED')),
  };
}

function changingItsMind() {
  let reads = 0;
  return onResult('GetTask', ({ status }) => {
    if (/CANCELED|COMPLETED/.test(status.state) && ++reads > 1) status.state = 'TASK_STATE_FAILED';
  });
}

/** The check that has to catch it, the fault, what the check has to say, and how the fault is made. */
// prettier-ignore
const FAULTS = [
  ['card.published', 'has no version', /a version/, { card: (card) => delete card.version }],
  ['card.interfaces', 'gives a relative URL', /absolute URL/, { card: (card) => card.supportedInterfaces.push({ url: '/a2a', protocolBinding: 'OTHER', protocolVersion: '1.0' }) }],
  ['card.security', 'declares its schemes as in 0.3', /to hold one of/, { card: (card) => (card.securitySchemes = { bearer: { type: 'http' } }) }],
  ['card.caching', 'sends no ETag', /ETag/, { headers: (headers) => delete headers.etag }],
  ['card.signature-form', 'signs without a kid', /"kid"/, { card: (card) => (card.signatures = [{ protected: btoa('{"alg":"ES256"}'), signature: 'AA' }]) }],
  ['card.tls', 'lists a plain URL on another host', /https for/, { card: (card) => card.supportedInterfaces.push({ url: 'http://agent.invalid/', protocolBinding: 'OTHER', protocolVersion: '1.0' }) }],
  ['send.result', 'answers with a bare task', /either/, { reply: (body) => (body.result = body.result?.task) }],
  ['send.result', 'writes states as in 0.3', /TASK_STATE_/, onResult('SendMessage', ({ task }) => (task.status.state = 'completed'))],
  ['send.blocks', 'never waits', /terminal or interrupted/, onParams('SendMessage', (params) => (params.configuration = { returnImmediately: true }))],
  ['send.blocks', 'leaves artifacts out of the reply', /artifacts/, onResult('SendMessage', ({ task }) => delete task.artifacts)],
  ['send.returns-immediately', 'always waits', /a reply/, onParams('SendMessage', (params) => delete params.configuration)],
  ['send.validates', 'makes up a role', /without a role/, onParams('SendMessage', ({ message }) => (message.role ??= 'ROLE_USER'))],
  ['send.unknown-task', 'makes a task for an unknown id', /unknown taskId/, onParams('SendMessage', ({ message }) => delete message.taskId)],
  ['send.unique-ids', 'has one task id', /two ids/, { ...onResult('SendMessage', ({ task }) => (task.id = '1')), ...onEvent('task', (task) => (task.id = '1')) }],
  ['send.terminal-task', 'goes on with an ended task', /has ended/, onParams('SendMessage', ({ message }) => delete message.taskId)],
  ['send.media-type', 'takes any media type', /CONTENT_TYPE/, onParams('SendMessage', ({ message }) => (message.parts = [{ text: 'x' }]))],
  ['send.direct-message', 'answers without a context', /contextId/, onResult('SendMessage', ({ message }) => delete message.contextId)],
  ['context.generated', 'keeps the context to itself', /contextId/, onResult('SendMessage', ({ task }) => delete task.contextId)],
  ['context.kept', "swaps the client's context", /or an error/, onParams('SendMessage', ({ message }) => delete message.contextId)],
  ['question.answer', 'overlooks a wrong context', /not the task's/, onParams('SendMessage', ({ message }) => delete message.contextId)],
  ['question.history-newest', 'keeps the oldest message', /newest/, { ...onParams('GetTask', (params, call) => { call.keep = params.historyLength; delete params.historyLength; }), ...onResult('GetTask', (task, { keep }) => (task.history = task.history.slice(0, keep))) }],
  ['question.auth-required', 'does not say what it wants', /status message/, onResult('SendMessage', ({ task }) => delete task.status.message)],
  ['task.get', 'wraps the task', /bare task/, { reply: (body, { method }) => method === 'GetTask' && (body.result = { task: body.result }) }],
  ['task.unknown', 'has no code for a missing task', /-32001/, swapping(-32001, -32603)],
  ['task.same-everywhere', 'shows another state on REST', /on HTTP\+JSON/, { reply: (body) => body.status && (body.status.state = 'TASK_STATE_WORKING') }],
  ['task.message-ids', 'leaves the task id off a question', /taskId/, onResult('SendMessage', ({ task }) => delete task.status.message.taskId)],
  ['task.artifact-ids', 'repeats an artifact', /once/, onResult('GetTask', ({ artifacts }) => artifacts.push(artifacts[0]))],
  ['task.history-length', 'ignores historyLength', /at most 0/, onParams('GetTask', (params) => delete params.historyLength)],
  ['cancel.running', 'fails a canceled task', /CANCELED/, onResult('GetTask', ({ status }) => (status.state = status.state.replace('CANCELED', 'FAILED')))],
  ['cancel.finished', 'takes a late cancel', /NOT_CANCELABLE/, onParams('CancelTask', (_, { body }) => (body.method = 'GetTask'))],
  ['list.filters', 'ignores the state filter', /working ones/, onParams('ListTasks', (params) => delete params.status)],
  ['list.since', 'leaves out the instant itself', /equals the filter/, onParams('ListTasks', (params) => (params.statusTimestampAfter = new Date(Date.parse(params.statusTimestampAfter) + 1)))],
  ['list.order', 'lists the oldest first', /and then/, onResult('ListTasks', ({ tasks }) => tasks.reverse())],
  ['list.paging', 'counts only the page', /totalSize/, onResult('ListTasks', (page) => (page.totalSize = page.tasks.length))],
  ['list.page-size', 'takes any page size', /pageSize/, onParams('ListTasks', (params) => delete params.pageSize)],
  ['list.empty-page', 'drops an empty token', /nextPageToken/, onResult('ListTasks', (page) => delete page.nextPageToken)],
  ['list.artifacts', 'lists empty artifacts', /no artifacts key/, onResult('ListTasks', ({ tasks }) => tasks.forEach((task) => (task.artifacts ??= [])))],
  ['stream.events', 'does not begin with the task', /first event/, { event: ({ task }) => task && [] }],
  ['stream.ids', 'leaves the context off its chunks', /every update/, onEvent('artifactUpdate', (update) => delete update.contextId)],
  ['stream.closes', 'keeps the stream open', /close the stream/, { neverCloses: true }],
  ['stream.closes', 'ends the stream early', /until the task ends/, { event: ({ statusUpdate }) => statusUpdate && [] }],
  ['stream.artifacts', 'sends a chunk twice', /same text/, { event: (event) => (event.artifactUpdate?.append ? [event, event] : [event]) }],
  ['stream.framing', 'forgets the id of the request', /request's id/, { event: (_, frame) => void (frame.id = null) }],
  ['stream.not-offered', 'streams though its card denies it', /UNSUPPORTED/, { card: (card) => (card.capabilities.streaming = false) }],
  ['subscribe.refusals', 'calls an ended task missing', /has ended/, swapping(-32004, -32001)],
  ['subscribe.follows', 'sends no snapshot', /first event/, { event: ({ task }) => task && [{ statusUpdate: { status: task.status } }] }],
  ['subscribe.follows', 'tells each subscriber its own story', /same events/, onEvent('statusUpdate', (update) => (update.metadata = { story: randomUUID() }))],
  ['push.not-offered', 'takes webhooks though its card denies it', /NOT_SUPPORTED/, { card: (card) => (card.capabilities.pushNotifications = false) }],
  ['push.configs', 'only says that it deletes', /to be gone/, answering('DeleteTaskPushNotificationConfig', { result: {} })],
  ['push.unknown', 'lists the configs of any task', /unknown task/, answering('ListTaskPushNotificationConfigs', { result: { configs: [] } })],
  ['push.delivers', 'calls without credentials', /Authorization/, onParams('SendMessage', (params) => delete webhookOf(params).authentication)],
  ['push.stops', 'calls a deleted webhook', /after the delete/, answering('DeleteTaskPushNotificationConfig', { result: {} })],
  ['errors.json-rpc-codes', 'calls bad JSON bad params', /-32700/, swapping(-32700, -32602)],
  ['errors.json-rpc-form', 'gives its details as an object', /array/, { reply: ({ error }) => (error.data = error.data[0]) }],
  ['errors.rest-form', 'gives a JSON-RPC code on REST', /HTTP status/, rest({ reply: ({ error }) => (error.code = -32001) })],
  ['errors.info', 'has its own domain', /a2a-protocol/, rest({ reply: ({ error }) => (error.details[0].domain = 'mine') })],
  ['json.envelope', 'is not JSON-RPC 2.0', /2\.0/, { reply: (body) => delete body.jsonrpc }],
  ['json.rest-requests', 'refuses application/json', /application\/json/, rest({ request: ({ headers }) => headers['content-type'] === 'application/json' && { error: { code: 415 } } })],
  ['json.writes', 'writes a time offset', /end in Z/, onResult('SendMessage', ({ task }) => (task.status.timestamp = '2026-01-01T01:00:00+01:00'))],
  ['json.writes', 'tags its events', /"kind"/, onEvent('statusUpdate', (update) => (update.kind = 'status-update'))],
  ['json.reads', 'knows no snake case', /to be taken/, onParams('SendMessage', ({ message }) => delete message.message_id)],
  ['json.odd-values', 'takes null data for no content', /null as data/, onParams('SendMessage', ({ message }) => delete message.parts[0].data)],
  ['json.wrong-types', 'coerces text', /object as text/, onParams('SendMessage', ({ message }) => (message.parts[0].text += ''))],
  ['version.unsupported', 'speaks any version', /99\.0/, withHeaders({ 'a2a-version': '1.0' })],
  ['version.patch', 'compares versions as strings', /1\.0\.1/, { request: ({ headers }) => headers['a2a-version'] === '1.0.1' && { error: { code: -32009 } } }],
  ['version.absent', 'takes no version for 1.0', /0\.3 task/, { request: ({ method }) => method === 'tasks/get' && { error: { code: -32601 } } }],
  ['version.header-case', 'misses the header in capitals', /A2A-VERSION/, { request: ({ headers, incoming }) => void (incoming.rawHeaders.includes('A2A-VERSION') && delete headers['a2a-version']) }],
  ['extension.required', 'does not insist on its extension', /EXTENSION_SUPPORT/, { card: ({ capabilities }) => (capabilities.extensions[0].required = true) }],
  ['extension.no-substitute', 'falls back to an older extension', /not to be activated/, { headers: (headers) => (headers['a2a-extensions'] = 'urn:test:colour:v1') }],
  ['tenant.routes', 'names a tenant that it does not serve', /tenant/, rest({ card: (card) => card.supportedInterfaces.forEach((item) => (item.tenant = 'nobody')) })],
  ['auth.required', 'lets anyone subscribe', /no token/, asAliceFor(/Subscribe/)],
  ['auth.extended-card', 'shows anyone its extended card', /no token/, asAliceFor(/Extended/)],
  ['scope.tasks', "cancels another caller's task", /another caller/, asAliceFor(/Cancel/)],
  ['scope.lists', "lists every caller's tasks", /first caller/, asAliceFor(/ListTasks/)],
  ['scope.webhooks', "shows every caller's webhooks", /another caller/, asAliceFor(/ListTaskPush/)],
  ['scope.message-ids', 'shares message ids among callers', /second caller/, asAliceFor(/Send/)],
  ['safety.file-url', 'fetches any file URL', /no request/, { request: ({ params }) => params?.message && fetch(params.message.parts[1].url).then(() => undefined) }],
  ['race.duplicate-sends', 'runs a repeat', /same task/, onParams('SendMessage', ({ message }) => (message.messageId = randomUUID()))],
  ['race.concurrent-messages', 'merges two messages', /of its own/, onParams('SendMessage', ({ message }) => (message.messageId = 'one'))],
  ['race.cancel-or-complete', 'changes a terminal state', /to stay/, changingItsMind()],
  ['race.dropped-stream', 'fails a task with its stream', /to go on/, failingOnDrop()],
  ['race.slow-stream', 'drops chunks', /all of the task's text/, { event: ({ artifactUpdate }) => artifactUpdate && [] }],
  ['race.paging', 'loses its cursor', /next page/, onResult('ListTasks', (page, { params }) => params.pageToken && (page.tasks = []))],
  ['errors.json-rpc-info', 'gives no details', /ErrorInfo/, { reply: ({ error }) => delete error.data }],
  ['errors.names-field', 'names no field', /BadRequest/, { reply: ({ error }) => delete error.data }],
  ['json.rest-media-type', 'answers in plain JSON', /a2a\+json/, rest({ headers: (headers) => (headers['content-type'] = 'application/json') })],
  ['json.unknown-fields', 'refuses what it does not know', /the task/, { request: ({ params }) => params?.fieldOfTheFuture && { error: { code: -32602 } } }],
  ['extension.unknown', 'refuses an unknown extension', /whatever/, { request: ({ headers }) => headers['a2a-extensions'] && { error: { code: -32008 } } }],
  ['auth.challenge', 'sends no challenge', /WWW-Authenticate/, { headers: (headers) => delete headers['www-authenticate'] }],
  ['preferences.partial-use', 'only declares preferences', /an error/, declaringPreferences],
  ['preferences.exact', 'only declares preferences', /FAILED/, declaringPreferences],
  ['preferences.fallback', 'only declares preferences', /another model/, declaringPreferences],
  ['v03.card', 'has no top-level url', /top-level url/, legacy({ card: (card) => delete card.url })],
  ['v03.send', 'does not block by default', /to wait/, legacy(onParams('message/send', ({ configuration }) => (configuration.blocking ??= false)))],
  ['v03.stream', 'never says final', /final/, legacy({ event: (event) => void (event.final &&= false) })],
  ['v03.cancel', 'spells canceled as the old proto does', /state of 0\.3/, legacy(onResult('tasks/cancel', ({ status }) => (status.state = 'cancelled')))],
  ['v03.rest', 'lists a REST of 0.3 that it does not serve', /task that has ended/, { binding: 'HTTP+JSON 0.3', card: ({ supportedInterfaces: all }) => all.push({ ...all[0], protocolBinding: 'HTTP+JSON', protocolVersion: '0.3' }) }],
  ['v03.push', 'lists configs as in 1.0', /array/, legacy({ reply: (body) => Array.isArray(body.result) && (body.result = { configs: body.result }) })],
];

const without03 = {
  card: (card) =>
    (card.supportedInterfaces = card.supportedInterfaces.filter(
      ({ protocolVersion }) => protocolVersion === '1.0',
    )),
};
const subscribingOnlyBy = (method) =>
  rest({
    request: ({ path, incoming, response }) =>
      path.endsWith(':subscribe') &&
      incoming.method !== method &&
      new Promise(() => response.writeHead(405).end()),
  });

/** What A2A allows, the check that meets it, and whether that passes or warns. */
// prettier-ignore
const LIBERTIES = [
  ['card.interfaces', 'passes', 'gives gRPC a URL', { card: (card) => card.supportedInterfaces.push({ url: 'https://127.0.0.1/', protocolBinding: 'GRPC', protocolVersion: '1.0' }) }],
  ['version.absent', 'passes', 'knows no 0.3, and lists none', { ...without03, ...answering('tasks/get', { error: { code: -32601 } }) }],
  ['version.header-case', 'passes', 'reads the version in neither case', withHeaders({ 'a2a-version': '1.0' })],
  ['stream.closes', 'passes', 'sends the task once more at the end', { event: (event) => event.statusUpdate?.status.state === 'TASK_STATE_COMPLETED' ? [event, { task: { id: event.statusUpdate.taskId, status: event.statusUpdate.status } }] : [event] }],
  ['subscribe.refusals', 'passes', 'subscribes only by GET', subscribingOnlyBy('GET')],
  ['subscribe.refusals', 'passes', 'subscribes only by POST', subscribingOnlyBy('POST')],
  ['auth.required', 'passes', 'refuses a stranger with a code of its own', { request: ({ method, headers }) => method && headers.authorization !== ALICE && { error: { code: -31401 } } }],
  ['json.rest-requests', 'warns', 'subscribes only by POST', subscribingOnlyBy('POST')],
  ['list.since', 'warns', 'leaves out the instant itself', onParams('ListTasks', (params) => (params.statusTimestampAfter = new Date(Date.parse(params.statusTimestampAfter) + 1)))],
  ['send.completes', 'warns', 'rejects the prompt', onResult('GetTask', ({ status }) => (status.state = 'TASK_STATE_REJECTED'))],
  ['json.writes', 'warns', 'tags its events', onEvent('statusUpdate', (update) => (update.kind = 'status-update'))],
];

test.each(LIBERTIES)('%s %s, and does not fail, a server that %s', async (id, verdict, _, liberty) => {
  const { url, options } = await goodServer();
  const bindings = [liberty.binding ?? 'JSONRPC'];
  const { counts } = await conform(await brokenServer(url, liberty), { ...options, only: [id], bindings });
  expect(counts).toEqual({
    passed: 0,
    failed: 0,
    warned: 0,
    skipped: 0,
    [verdict === 'passes' ? 'passed' : 'warned']: 1,
  });
});

/** These two are caught by waiting in vain. */
const isSilence = (id, fault) => fault.neverCloses || id === 'send.returns-immediately';

describe('a broken server', () => {
  test.each(FAULTS)('%s catches one that %s', async (id, _, expected, fault) => {
    const { url, options } = await goodServer();
    const { results } = await conform(await brokenServer(url, fault), {
      ...options,
      only: [id],
      bindings: [fault.binding ?? 'JSONRPC'],
      timeoutSeconds: isSilence(id, fault) ? 2 : 30,
    });
    expect(results).toMatchObject([{ id, outcome: 'failed', expected: expect.stringMatching(expected) }]);
    expect(results[0].exchanges[0]).toEqual({
      request: expect.stringMatching(/./),
      reply: expect.stringMatching(/./),
    });
  });

  test('safety.log catches one that logs tokens', async () => {
    const { url, options } = await goodServer();
    let log = '';
    const fault = { request: ({ headers }) => void (log += `${headers.authorization}\n`) };
    const { results } = await conform(await brokenServer(url, fault), {
      ...options,
      log: () => log,
      only: ['safety.log'],
    });
    expect(results).toMatchObject([{ outcome: 'failed', expected: 'no token in the log' }]);
  });

  test('the proxy alone breaks nothing', async () => {
    const { url, options } = await goodServer();
    const only = FAULTS.map(([id]) => id);
    const { counts } = await conform(await brokenServer(url, {}), { ...options, only });
    expect(counts).toMatchObject({ failed: 0, warned: 0 });
  });
});

const plugin = (setup) => definePlugin({ name: 'faulty', setup });
const withBackend = (members) => () => obligingBackend(members);
const withPlugin = (setup) => () => ({
  agents: { agent: { backend: obligingBackend() } },
  plugins: [plugin(setup)],
});

describe('a broken backend or plugin', () => {
  test.each([
    ['send.completes', 'throws', withBackend({ run: () => [JSON.parse('{')] })],
    [
      'send.completes',
      'yields an artifact without parts',
      withBackend({ run: () => [{ artifact: { artifactId: 'a', parts: [] } }] }),
    ],
    [
      'task.result-artifact',
      'answers in its status',
      withBackend({ run: () => [{ status: { state: 'TASK_STATE_COMPLETED', message: 'ok' } }] }),
    ],
    [
      'cancel.running',
      'fails a task that is canceled',
      withBackend({
        async *run({ signal }) {
          await new Promise((resolve) => signal.addEventListener('abort', resolve));
          yield { status: { state: 'TASK_STATE_FAILED' } };
        },
      }),
    ],
    [
      'mcp.chat',
      'writes after its last chunk',
      withBackend({ run: () => [chunk('a', { lastChunk: true }), chunk('b', { append: true })] }),
    ],
    [
      'card.published',
      'empties the skills',
      withPlugin(({ hooks }) => hooks.card.tap('faulty', (card) => void (card.skills = []))),
    ],
  ])('%s catches one that %s', async (id, _, target) => {
    const { results } = await conform(target, { prompts: PROMPTS, only: [id], bindings: ['JSONRPC', 'MCP'] });
    expect(results).toMatchObject([{ id, outcome: 'failed' }]);
  });

  test('restart.keeps-tasks catches a server that comes back empty', async () => {
    const { url, options } = await goodServer();
    const restart = async () => (await goodServer()).url;
    const { results } = await conform(url, { ...options, only: ['restart'], restart });
    expect(results).toMatchObject([{ outcome: 'failed', expected: 'the ended task as it was' }]);
  });
});
