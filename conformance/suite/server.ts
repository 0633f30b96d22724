import { isLoopback } from '../../adapters/kits/http/index.js';
import { RouterError } from '../../core/index.js';
import { assume, Failure, type Prompts } from './check.js';
import { type ConformOptions, promptsOf, timeoutMsOf } from './options.js';
import { startWebhookReceiver, type Webhook, type WebhookReceiver } from './webhook-receiver.js';
import type { Binding, Client, Endpoint, Reply } from './wire/client.js';
import { callHttp } from './wire/http.js';
import { at, listAt, textAt } from './wire/json.js';
import { jsonRpcClient } from './wire/json-rpc-client.js';
import { restClient } from './wire/rest-client.js';

const CARD_PATH = '/.well-known/agent-card.json';

/** What is known of a server besides its URL. */
export interface ServerOptions extends ConformOptions {
  token?: string;
  otherToken?: string;
  /** It is a router that the suite has started, and is held to the router's own promises too. */
  isOwn?: boolean;
  /** Its log so far. */
  log?: () => string;
}

/** The server under test: its card, and a client for each interface. */
export class Server {
  readonly prompts: Prompts;
  readonly timeoutMs: number;
  private readonly clients = new Map<string, Client>();
  private receiver: Promise<WebhookReceiver> | undefined;

  private constructor(
    readonly url: URL,
    readonly cardReply: Reply,
    readonly options: ServerOptions,
  ) {
    this.prompts = promptsOf(options);
    this.timeoutMs = timeoutMsOf(options);
  }

  /** `address` is the server's base URL or that of its card. */
  static async discover(address: string, options: ServerOptions): Promise<Server> {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new RouterError('BAD_URL', 'Give an http or https URL, with no user name or password in it.');
    }
    if (!url.pathname.endsWith('.json')) url.pathname = url.pathname.replace(/\/*$/, CARD_PATH);
    const request = { method: 'GET', url: url.href, headers: { 'a2a-version': '1.0' } };
    const reply = await callHttp({ ...request, timeoutMs: timeoutMsOf(options) }).catch((error: unknown) => {
      const cause = error instanceof Failure ? error.evidence[0]?.exchange.reply : undefined;
      throw new RouterError(
        'UNREACHABLE',
        `${url.href} did not answer ${cause ?? ''}. Is the server running?`,
      );
    });
    return new Server(url, reply, options);
  }

  get card(): unknown {
    return this.cardReply.body;
  }

  get isLocal(): boolean {
    return isLoopback(this.url.hostname);
  }

  get extensions(): unknown[] {
    return listAt(this.card, 'capabilities.extensions');
  }

  get requiredExtensions(): string[] {
    return this.extensions.filter((item) => at(item, 'required') === true).map((item) => textAt(item, 'uri'));
  }

  can(capability: string): boolean {
    return at(this.card, `capabilities.${capability}`) === true;
  }

  /** The card's first interface for this binding and version. */
  interfaceFor(binding: Binding, version = '1.0'): unknown {
    return listAt(this.card, 'supportedInterfaces').find(
      (item) =>
        textAt(item, 'protocolBinding') === binding &&
        `${textAt(item, 'protocolVersion')}.`.startsWith(`${version}.`),
    );
  }

  /** Skips the check if the card has no such interface, or one that the suite must not call. */
  async client(binding: Binding, version = '1.0'): Promise<Client> {
    const name = `${binding} ${version}`;
    const client =
      this.clients.get(name) ?? (await this.connect(binding, this.endpointFor(binding, version)));
    this.clients.set(name, client);
    return client;
  }

  /** A server elsewhere is never pointed at a loopback address, which would be its own. */
  async webhook(refusals?: number): Promise<Webhook> {
    const { webhook } = this.options;
    assume(this.isLocal || webhook, 'the server cannot reach this machine; give it a webhook URL');
    this.receiver ??= startWebhookReceiver(webhook);
    return (await this.receiver).open(refusals);
  }

  /** For a config that has to be refused. If it is stored all the same, no third party is called. */
  async harmlessUrl(): Promise<string> {
    return this.isLocal ? (await this.webhook()).url : 'https://webhook.invalid/';
  }

  async close(): Promise<void> {
    for (const client of this.clients.values()) client.close?.();
    (await this.receiver?.catch(() => undefined))?.close();
  }

  private endpointFor(binding: Binding, version: string): Endpoint {
    const found = this.interfaceFor(binding, version);
    assume(found, `the card lists no ${binding} interface of version ${version}`);
    const given = textAt(found, 'url');
    const written = binding === 'GRPC' && !given.includes('//') ? `${this.url.protocol}//${given}` : given;
    assume(URL.canParse(written), `the card's ${binding} address is not valid`);
    const { protocol, hostname, port } = new URL(written);
    const isSameHost = hostname === this.url.hostname || (this.isLocal && isLoopback(hostname));
    assume(isSameHost, `the card points to another host, ${hostname}; name that host to check it`);
    assume(protocol === 'https:' || protocol === this.url.protocol, 'the card points to a URL without TLS');

    const extensions = this.requiredExtensions.join(',');
    const headers: Record<string, string> = version === '0.3' ? {} : { 'a2a-version': version };
    if (extensions) headers[version === '0.3' ? 'x-a2a-extensions' : 'a2a-extensions'] = extensions;
    // A URL drops port 80, and gRPC would then take 443.
    const url = binding === 'GRPC' ? `${hostname}:${port || (protocol === 'http:' ? 80 : 443)}` : given;
    const tenant = version === '0.3' ? '' : textAt(found, 'tenant');
    return { url, tenant, token: this.options.token, headers, timeoutMs: this.timeoutMs };
  }

  private async connect(binding: Binding, endpoint: Endpoint): Promise<Client> {
    if (binding === 'JSONRPC') return jsonRpcClient(endpoint);
    if (binding === 'HTTP+JSON') return restClient(endpoint);
    return (await import('./wire/grpc-client.js')).grpcClient(endpoint, this.url.protocol === 'https:');
  }
}
