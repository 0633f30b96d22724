import { type Card, type Metadata, type Router, version } from '../../../core/index.js';
import type { HttpEntry } from '../../kits/http/index.js';
import { inboundErrors } from '../errors.js';
import type { Options } from '../options.js';
import { payloadsOf } from './payloads.js';
import { shapeOf, type Version } from './shapes.js';
import type { Signer } from './signing.js';

const SIGNED_KEPT = 100;

/** An agent, at the address by which a caller has reached it. */
export interface AgentAddress {
  agent: string;
  /** The `Host` that the caller used. */
  host: string;
  /** The agent's path: empty, or `/agents/<name>`. */
  path: string;
}

/** Makes the Agent Cards of one entry. */
export class Cards {
  /** Set once gRPC listens. */
  grpcPort: number | undefined;
  /** A signature differs each time, and a card's ETag should not. */
  private readonly signed = new Map<string, Metadata>();

  constructor(
    private readonly router: Router,
    private readonly options: Options,
    private readonly access: HttpEntry['access'],
    readonly signer: Signer | undefined,
  ) {}

  /** For a client of that version, or for one that has named none. */
  async public(address: AgentAddress, asked: Version | undefined): Promise<Metadata> {
    return this.served(await this.unsigned(address), asked);
  }

  async extended(call: AgentAddress & { version: Version; caller: string }): Promise<Metadata> {
    const card = await this.unsigned(call, call.caller);
    if (!card.capabilities.extendedAgentCard) throw inboundErrors.noExtendedCard();
    return this.served(card, call.version);
  }

  private async served(made: Card, asked: Version | undefined): Promise<Metadata> {
    const { card, views } = shapeOf(made, asked);
    if (!this.signer) return card;
    const key = JSON.stringify(card);
    const signed = this.signed.get(key) ?? {
      ...card,
      signatures: await this.signer.sign(await payloadsOf(card, views)),
    };
    if (this.signed.size >= SIGNED_KEPT) this.signed.clear();
    this.signed.set(key, signed);
    return signed;
  }

  /** The card as the config and the plugins have made it. */
  async unsigned(address: AgentAddress, caller?: string): Promise<Card> {
    const { agent, host, path } = address;
    const backend = this.router.describe(agent);
    const { extendedSkills = [], name = agent, ...given } = this.options.cards?.[agent] ?? {};
    const description =
      given.description ?? backend.description ?? `The agent "${name}", served by a2a-router.`;
    const skills = given.skills ??
      backend.skills ?? [{ id: 'conversation', name: 'Conversation', description, tags: ['conversation'] }];
    const base = `${this.access.publicUrl ?? `http://${host}`}${path}`;
    const { wantsToken } = this.access;

    const card: Card = {
      name,
      version,
      ...given,
      description,
      supportedInterfaces: [
        { url: `${base}/`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
        { url: base, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
        ...this.grpcInterfaces(address),
        { url: `${base}/`, protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
      ],
      capabilities: {
        streaming: true,
        pushNotifications: false,
        extendedAgentCard: wantsToken,
        extensions: [...(backend.extensions ?? [])],
      },
      defaultInputModes: backend.inputModes ?? ['text/plain', '*/*'],
      defaultOutputModes: backend.outputModes ?? ['text/plain'],
      skills: [...skills, ...(caller === undefined ? [] : extendedSkills)],
      securitySchemes: wantsToken ? { bearerAuth: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } : {},
      securityRequirements: wantsToken ? [{ schemes: { bearerAuth: { list: [] } } }] : [],
    };
    await this.router.hooks.card.promise(card, agent, caller);
    return card;
  }

  /** A proxy for HTTP does not carry gRPC, so behind one it is listed only with an address of its own. */
  private grpcInterfaces({ agent, host }: AgentAddress): Card['supportedInterfaces'] {
    const { grpcPublicAddress, publicUrl } = this.options;
    const url =
      grpcPublicAddress ??
      (publicUrl === undefined ? `${host.replace(/:\d+$/, '')}:${this.grpcPort ?? ''}` : undefined);
    return this.grpcPort === undefined || url === undefined
      ? []
      : [{ url, protocolBinding: 'GRPC', protocolVersion: '1.0', tenant: agent }];
  }
}
