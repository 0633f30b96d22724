import {
  type Backend,
  ConfigError,
  type Finding,
  hasCode,
  type Host,
  isTerminal,
  RouterError,
} from '../../core/index.js';
import { Delegation } from './turn/delegation.js';
import type { Dialect } from './dialect.js';
import { peerErrors } from './errors.js';
import { outgoingMessageId, type SavedContext, type SavedTask } from './turn/identity.js';
import { DEFAULTS, type PeerOptions } from './options.js';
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
  /** Holds the token if the options name no variable. It may be unset. */
  tokenEnv?: string;
}

/** undici is loaded only where a peer is called. */
export async function loadPeerClient(address: PeerAddress): Promise<PeerClient> {
  return new (await import('./client/peer-client.js')).PeerClient(address);
}

async function checkPeer({ client, dialect }: Peer, url: string): Promise<Finding> {
  try {
    const { card } = await client.discover(undefined, { refresh: true });
    const health =
      dialect.healthPath &&
      (await client.getJson(url.replace(/\/*$/, dialect.healthPath)).catch(() => undefined));
    const { name, version, description, streaming, pushNotifications, endpoints } = card;
    const summary = {
      name,
      version,
      description,
      streaming,
      push_notifications: pushNotifications,
      interfaces: endpoints.map((item) => ({ binding: item.binding, url: item.url })),
    };
    return {
      id: 'agent_card',
      ok: true,
      message: `${url} serves the agent "${name}".`,
      details: { health, agent_card: summary },
    };
  } catch (error) {
    if (!(error instanceof RouterError)) throw error;
    return { id: 'agent_card', ok: false, code: error.code, message: `${url}: ${error.message}` };
  }
}

/** A card needs no token, so this asks for a task that does not exist. */
async function checkToken({ client }: Peer, tokenEnv: string | undefined): Promise<Finding[]> {
  const isRefused = await client.getTask('a2a-router-doctor').then(
    () => false,
    (error: unknown) => hasCode(error, 'A2A_AUTH'),
  );
  const fix =
    tokenEnv === undefined ? 'Name the variable of its token in tokenEnv.' : `Set ${tokenEnv} to its token.`;
  return isRefused
    ? [{ id: 'peer_token', ok: false, code: 'A2A_AUTH', message: `The peer refuses calls. ${fix}` }]
    : [];
}

/** A backend that has an A2A agent of this kind run the turns. */
export function peerBackend(kind: PeerKind, options: PeerOptions): Backend<SavedTask, SavedContext> {
  const { name, description, dialect } = kind;
  const {
    url,
    silenceSeconds = DEFAULTS.silenceSeconds,
    patienceSeconds = DEFAULTS.patienceSeconds,
  } = options;
  const tokenEnv = options.tokenEnv ?? kind.tokenEnv;
  let started: Peer | undefined;
  const peer = (): Peer => {
    if (!started) throw peerErrors.neverSent();
    return started;
  };

  const connect = async (host: Host): Promise<Peer> => {
    const token = tokenEnv && host.secret(tokenEnv);
    if (options.tokenEnv && !token) {
      throw new ConfigError([
        { path: 'tokenEnv', message: `${options.tokenEnv} is unset or empty. Set it to the peer's token.` },
      ]);
    }
    return { client: await loadPeerClient({ url, token, silenceSeconds }), dialect, patienceSeconds };
  };

  return {
    name,
    secrets: tokenEnv === undefined ? [] : [tokenEnv],
    async start(host) {
      started = await connect(host);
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
      const card = await checkPeer(checked, url);
      // A running router is asked often, and a peer may count each call.
      return card.ok && !started ? [card, ...(await checkToken(checked, tokenEnv))] : [card];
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
