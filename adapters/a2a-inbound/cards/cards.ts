import { type Card, type Router, version } from '../../../core/index.js';
import type { HttpEntry } from '../../kits/http/index.js';
import type { Options } from '../options.js';
import type { Signer } from './signing.js';

const SIGNED_KEPT = 100;

/** The security scheme in the shapes of 1.0 and of 0.3 at once. */
const SECURITY = {
  securitySchemes: {
    bearerAuth: { httpAuthSecurityScheme: { scheme: 'Bearer' }, type: 'http', scheme: 'bearer' },
  },
  securityRequirements: [{ schemes: { bearerAuth: { list: [] } } }],
  security: [{ bearerAuth: [] }],
};

/** An agent, at the address by which a caller has reached it. */
export interface AgentAddress {
  agent: string;
  /** The `Host` that the caller used. */
  host: string;
  /** The agent's path: empty, or `/agents/<name>`. */
  path: string;
}

/** Makes the Agent Cards of one entry. Clients of 1.0 and of 0.3 read the same one. */
export class Cards {
  /** Set once gRPC listens. */
  grpcPort: number | undefined;
  /** A signature differs each time, and a card's ETag should not. */
  private readonly signed = new Map<string, Card>();

  constructor(
    private readonly router: Router,
    private readonly options: Options,
    private readonly access: HttpEntry['access'],
    readonly signer: Signer | undefined,
  ) {}

  /** With a `caller`, the extended card. */
  async of(address: AgentAddress, caller?: string): Promise<Card> {
    const card = await this.unsigned(address, caller);
    if (!this.signer) return card;
    const key = JSON.stringify(card);
    const signed = this.signed.get(key) ?? (await this.signer.sign(card));
    if (this.signed.size >= SIGNED_KEPT) this.signed.clear();
    this.signed.set(key, signed);
    return signed;
  }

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
      skills: caller === undefined ? skills : [...skills, ...extendedSkills],
      ...(wantsToken && { ...SECURITY, supportsAuthenticatedExtendedCard: true }),
      url: `${base}/`,
      protocolVersion: '0.3.0',
      preferredTransport: 'JSONRPC',
    };
    await this.router.hooks.card.promise(card, agent, caller);
    return card;
  }

  /** A proxy for HTTP does not carry gRPC, so behind one it is listed only with an address of its own. */
  private grpcInterfaces({ agent, host }: AgentAddress): object[] {
    const { grpcPublicAddress, publicUrl } = this.options;
    const url =
      grpcPublicAddress ??
      (publicUrl === undefined ? `${host.replace(/:\d+$/, '')}:${this.grpcPort ?? ''}` : undefined);
    return this.grpcPort === undefined || url === undefined
      ? []
      : [{ url, protocolBinding: 'GRPC', protocolVersion: '1.0', tenant: agent }];
  }
}
