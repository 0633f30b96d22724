import pLimit from 'p-limit';
import { errors, type Host } from '../../../../core/index.js';

/** A running agent that serves many turns. */
export interface ReusableAgent {
  /** It can still take work. */
  readonly isOpen: boolean;
  /** It should make way for a new process once nobody uses it. */
  readonly stale: boolean;
  stop(): Promise<unknown>;
  /** Called in place of `stop` when the router stops. */
  leave?(): Promise<unknown>;
}

export interface Lease<Agent> {
  agent: Agent;
  release(): void;
}

/** Keeps one agent process for all contexts, and starts another when it is next needed after that one has gone. */
export class WarmAgent<Agent extends ReusableAgent> {
  /** The newest agent that has started, which may have gone since. */
  current: Agent | undefined;
  private readonly oneAtATime = pLimit(1);
  private readonly leases = new Set<Lease<Agent> & { isBlocked(): boolean }>();
  private starting: AbortController | undefined;
  private stopped = false;

  /** The signal that `start` gets is aborted if the router stops meanwhile. */
  constructor(
    private readonly host: Host,
    private readonly start: (signal: AbortSignal) => Promise<Agent>,
  ) {}

  /** The running agent. It is not replaced before it is released, except while its user `isBlocked` by a question. */
  lease(isBlocked = (): boolean => false): Promise<Lease<Agent>> {
    return this.oneAtATime(async () => {
      const lease = { agent: await this.running(), isBlocked, release: () => void this.leases.delete(lease) };
      this.leases.add(lease);
      return lease;
    });
  }

  /** Has `work` lease the agent. */
  async use<T>(work: (agent: Agent) => Promise<T>): Promise<T> {
    const lease = await this.lease();
    return work(lease.agent).finally(() => lease.release());
  }

  /** Stops the agent now, if it is stale and nobody uses it. Otherwise the next lease does. */
  async retire(agent: Agent): Promise<void> {
    const isInUse = [...this.leases].some((lease) => lease.agent === agent && !lease.isBlocked());
    if (agent.stale && !isInUse) await agent.stop();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.starting?.abort();
    // After a reload, no later router would take it up.
    const mayStay = !this.host.retired.aborted;
    await this.oneAtATime(() =>
      mayStay && this.current?.leave ? this.current.leave() : this.current?.stop(),
    );
  }

  private async running(): Promise<Agent> {
    const { current } = this;
    if (current && !this.stopped) {
      await this.retire(current);
      if (current.isOpen) return current;
      await current.stop();
      this.host.log.info('starting the agent again');
    }
    if (this.stopped) throw errors.stoppedBeforeStart();
    this.starting = new AbortController();
    this.current = await this.start(this.starting.signal).finally(() => (this.starting = undefined));
    return this.current;
  }
}
