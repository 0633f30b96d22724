import { type Backend, type Host, isTerminal } from '../../core/index.js';
import { tokenCommandGuard } from './access/command-guard.js';
import { checkPeer } from './check.js';
import { Delegation } from './turn/delegation.js';
import type { Dialect } from './dialect.js';
import { peerErrors } from './errors.js';
import { outgoingMessageId, type SavedContext, type SavedTask } from './turn/identity.js';
import { authorizationsIn, DEFAULTS, type PeerOptions, problemsIn, secretsIn } from './options.js';
import type { PeerAddress, PeerClient } from './client/peer-client.js';
import { cancelAt, cancelQuestion, type Peer } from './turn/remote-task.js';

declare module '../../core/index.js' {
  interface BackendDescription {
    /** The id under which a task's message reaches the `endpoint`, if that is not its own. */
    outgoingMessageId?: (taskId: string, messageId: string) => string;
    /** Fetches what the agent at the `endpoint` says of itself. These are a stranger's words, of any length. */
    readCard?: (signal: AbortSignal) => Promise<{ description: string; skills: string[] }>;
  }
}

export interface PeerKind {
  name: string;
  /** What every peer of this kind is for, if that is known without its card. */
  description?: string;
  dialect: Dialect;
  /** Holds the token if the options give none. It may be unset. */
  tokenEnv?: string;
}

/** undici is loaded only where a peer is called. */
export async function loadPeerClient(address: PeerAddress): Promise<PeerClient> {
  return new (await import('./client/peer-client.js')).PeerClient(address);
}

/** A backend that has an A2A agent of this kind run the turns. */
export function peerBackend(kind: PeerKind, options: PeerOptions): Backend<SavedTask, SavedContext> {
  const { name, description, dialect } = kind;
  const {
    url,
    cardUrl,
    silenceSeconds = DEFAULTS.silenceSeconds,
    patienceSeconds = DEFAULTS.patienceSeconds,
  } = options;
  const usualTokenEnv = authorizationsIn(options).length > 0 ? undefined : kind.tokenEnv;
  let stopping = new AbortController();
  let started: Peer | undefined;
  const peer = (): Peer => {
    if (!started) throw peerErrors.neverSent();
    return started;
  };

  const withUsualToken = (host: Host): PeerOptions =>
    usualTokenEnv && host.secret(usualTokenEnv) ? { ...options, tokenEnv: usualTokenEnv } : options;

  const connect = async (host: Host): Promise<Peer> => {
    const { accessOf } = await import('./access/from-options.js');
    const access = await accessOf(withUsualToken(host), host, stopping.signal);
    return {
      client: await loadPeerClient({ url, cardUrl, silenceSeconds, ...access }),
      dialect,
      patienceSeconds,
    };
  };

  return {
    name,
    secrets: [...secretsIn(options), ...(kind.tokenEnv === undefined ? [] : [kind.tokenEnv])],
    problems: problemsIn(options),
    plugins: options.tokenCommand ? [tokenCommandGuard] : [],
    async start(host) {
      started = await connect(host);
    },
    stop() {
      stopping.abort();
      stopping = new AbortController();
    },
    describe: () => ({
      description,
      inputModes: dialect.inputModes,
      endpoint: url,
      outgoingMessageId,
      readCard: (signal) => peer().client.fetchCard(signal),
      facts: { Peer: url },
    }),
    async check(host) {
      const checked = started ?? (await connect(host));
      // A running router is asked often, and a peer may count each call.
      return checkPeer(checked, withUsualToken(host), { triesCall: !started, usualTokenEnv });
    },
    run: (turn) => Delegation.run(peer(), turn),
    recover: (turn) => Delegation.recover(peer(), turn),
    async cancel({ task, context }, turn) {
      if (!task || task.over || (await cancelQuestion(peer(), task))) return undefined;
      const { status } = await cancelAt(peer(), task);
      if (!isTerminal(status.state) || dialect.worksOnUnseen) throw peerErrors.notStopped();
      if (context) await turn.save({ context: { ...context, unsettled: undefined } });
      return status.state === 'TASK_STATE_CANCELED' ? undefined : 'finished';
    },
  };
}
