import type { Greeting, RelayWords } from '../../../adapters/acp-inbound/index.js';
import { type Attachment, isRecord } from '../../../core/control/index.js';
import { type Envelope, Relay } from '../relay/relay.js';
import { linkToAgent } from './agent-link.js';

const WORDS: RelayWords = { greeting: 'a2a-router', remember: '_a2a-router/remember', errorCode: -32010 };
const REPEATED_INITIALIZE = 'a2a-router/initialize';
const CANCEL_REQUEST = '$/cancel_request';

interface Options {
  config?: string;
  agent?: string;
}

/** An editor initializes once and keeps its sessions, so the relay tells each new router where things stand. */
class AcpRelay extends Relay {
  protected readonly errorCode = WORDS.errorCode;
  protected readonly routerWent =
    'The router stopped before it had answered. A task that it had taken is kept, and is not run again. ' +
    'Send the same prompt again to rejoin it.';

  private initialize: Envelope | undefined;
  private readonly sessions = new Map<string, unknown>();
  /**
   * Each router numbers its requests from 0. The editor gets them under numbers of the relay's, or its late answer to
   * one router's permission request would decide the next router's.
   */
  private readonly routerIds = new Map<unknown, unknown>();
  private nextId = 0;

  constructor(private readonly options: Options) {
    super();
  }

  protected async attach(): Promise<Attachment> {
    const attachment = await linkToAgent(this.options.agent, this.options.config);
    if (this.initialize) attachment.send(this.withGreeting({ ...this.initialize, id: REPEATED_INITIALIZE }));
    return attachment;
  }

  protected async fromClient(message: Envelope, line: string): Promise<void> {
    if ('result' in message || 'error' in message) {
      const id = this.routerIds.get(message.id);
      if (this.routerIds.delete(message.id)) this.attachment?.send(JSON.stringify({ ...message, id }));
      return;
    }
    const problem = await this.link();
    if (problem !== undefined) {
      this.failPending(problem);
    } else if (message.method === 'initialize') {
      this.initialize = message;
      this.attachment?.send(this.withGreeting(message));
    } else {
      this.attachment?.send(line);
    }
  }

  protected override fromRouter(message: Envelope): void {
    const { id, method, params } = message;
    if (method === WORDS.remember) {
      this.sessions.set(String(params?.sessionId), params?.memory);
    } else if (method === CANCEL_REQUEST) {
      for (const [own, routers] of this.routerIds) if (routers === params?.requestId) this.withdraw(own);
    } else if (method !== undefined && id !== undefined) {
      this.routerIds.set(this.nextId, id);
      this.toClient({ ...message, id: this.nextId++ });
    } else if (id !== REPEATED_INITIALIZE) {
      this.toClient(message);
    }
  }

  protected override routerGone(): void {
    for (const id of this.routerIds.keys()) this.withdraw(id);
    super.routerGone();
  }

  private withdraw(requestId: unknown): void {
    this.routerIds.delete(requestId);
    this.toClient({ method: CANCEL_REQUEST, params: { requestId } });
  }

  private withGreeting({ params, ...request }: Envelope): string {
    const greeting: Record<keyof Greeting, unknown> = {
      agent: this.options.agent,
      sessions: Object.fromEntries(this.sessions),
    };
    const _meta = { ...(isRecord(params?._meta) && params._meta), [WORDS.greeting]: greeting };
    return JSON.stringify({ ...request, params: { ...params, _meta } });
  }
}

export function acp(options: Options): Promise<number> {
  return new AcpRelay(options).run();
}
