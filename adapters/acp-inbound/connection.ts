import { once } from 'node:events';
import { TextEncoderStream, WritableStream } from 'node:stream/web';
import {
  agent as agentApp,
  type InitializeResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
  type Stream,
} from '@agentclientprotocol/sdk';
import {
  errors,
  hasCode,
  matches,
  publicError,
  type Router,
  type SocketService,
  version,
} from '../../core/index.js';
import { editorErrors, requestErrorOf } from './errors.js';
import { promptCapabilitiesOf } from './mapping/content.js';
import { Greeting, RELAY_WORDS } from './relay-protocol.js';
import { Sessions } from './sessions.js';

type Send = Parameters<SocketService>[0];

/** The socket gives lines and takes values. The SDK reads the lines, and answers those that are not JSON-RPC. */
function streamOf(send: Send): { stream: Stream; receive: (line: string) => void } {
  const lines = new TextEncoderStream();
  const writer = lines.writable.getWriter();
  const refusals = new WritableStream<Uint8Array>({
    write: (bytes) => send(JSON.parse(Buffer.from(bytes).toString())),
  });
  // At its own limit the SDK would end every session of the editor. A large prompt is refused by itself.
  const { readable } = ndJsonStream(refusals, lines.readable, { maxMessageBytes: Number.MAX_SAFE_INTEGER });
  return {
    stream: { readable, writable: new WritableStream({ write: (message) => send(message) }) },
    receive: (line) => void writer.write(`${line}\n`).catch(() => undefined),
  };
}

function introductionOf(router: Router, agent: string): InitializeResponse {
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: 'a2a-router', title: `${agent} (a2a-router)`, version },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: promptCapabilitiesOf(router.describe(agent).inputModes),
      // `close` would have to cancel the task, and editors call it when a tab is closed.
      sessionCapabilities: { list: {}, resume: {} },
    },
    authMethods: [],
  };
}

/** Serves one editor, until its relay has gone. That ends no task. */
export function serveEditor(router: Router, send: Send, gone: AbortSignal): (line: string) => void {
  let sessions: Sessions | undefined;

  async function answer<Result>(work: (sessions: Sessions) => Result | Promise<Result>): Promise<Result> {
    try {
      if (!sessions) throw editorErrors.noGreeting();
      return await work(sessions);
    } catch (error) {
      // The relay then answers, as it does when a router is killed.
      if (hasCode(error, 'ROUTER_STOPPING') && !gone.aborted) await once(gone, 'abort');
      throw gone.aborted ? error : requestErrorOf(publicError(error, router.log));
    }
  }

  const { stream, receive } = streamOf(send);
  const connection = agentApp({ name: 'a2a-router' })
    .onRequest('initialize', ({ params }) => {
      const greeting = params._meta?.[RELAY_WORDS.greeting];
      if (!matches(Greeting, greeting)) throw requestErrorOf(editorErrors.noGreeting());
      if (!router.agents.includes(greeting.agent))
        throw requestErrorOf(errors.agentNotFound(greeting.agent, router.agents));
      const takesNotices = Boolean(params.clientCapabilities?.session?.notices);
      sessions ??= new Sessions(router, greeting, { client: connection.client, takesNotices, gone });
      return introductionOf(router, greeting.agent);
    })
    .onRequest('session/new', ({ params }) => answer((all) => all.create(params.cwd)))
    .onRequest('session/list', ({ params }) => answer((all) => all.list(params.cwd ?? undefined)))
    .onRequest('session/load', ({ params }) =>
      answer(async (all) => (await all.find(params.sessionId)).load(params.cwd)),
    )
    .onRequest('session/resume', ({ params }) =>
      answer(async (all) => (await all.find(params.sessionId)).resume(params.cwd)),
    )
    .onRequest('session/prompt', ({ params }) =>
      answer((all) => all.get(params.sessionId).prompt(params.prompt)),
    )
    .onNotification('session/cancel', ({ params }) => sessions?.cancel(params.sessionId))
    .connect(stream);
  gone.addEventListener('abort', () => connection.close());
  return receive;
}
