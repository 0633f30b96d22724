import { isDeepStrictEqual } from 'node:util';
import type { PromptCapabilities } from '@agentclientprotocol/sdk';
import { errors, type Host } from '../../../core/index.js';
import { type Reach, WarmAgent } from '../../kits/agent/index.js';
import type { Settings } from '../options.js';
import { Agent } from './agent.js';
import type { Choice } from './choices.js';

/** An idle agent holds hundreds of megabytes, and with worktrees each context has its own. */
const MAX_IDLE = 4;

interface Place {
  warm: WarmAgent<Agent>;
  users: number;
  /** What the newest turn here was given. The next agent starts with it. */
  reach?: Reach;
}

/** An agent in use. `release` also ends it, if it is stale and this was its last user. */
export interface AgentLease {
  agent: Agent;
  release(): Promise<void>;
}

/** A backend's warm agents. A sandbox opens one workspace, so each workspace has a process of its own. */
export class Agents {
  private readonly places = new Map<string, Place>();
  /** The workspaces other than the backend's own whose agent is idle, the longest idle first. */
  private readonly idle = new Map<string, NodeJS.Timeout>();
  private readonly ending = new Map<string, Promise<void>>();
  private stopped = false;

  constructor(
    private readonly settings: Settings,
    private readonly host: Host,
  ) {}

  /** The newest agent of each workspace, which may have gone since. */
  get all(): Agent[] {
    return [...this.places.values()].flatMap(({ warm }) => warm.current ?? []);
  }

  get takes(): PromptCapabilities | undefined {
    return this.all[0]?.connection.capabilities.promptCapabilities;
  }

  async lease(workspace: string, reach?: Reach): Promise<AgentLease> {
    if (this.stopped) throw errors.stoppedBeforeStart();
    const folder = this.settings.sandbox === 'danger-full-access' ? this.settings.workspace : workspace;
    const place = this.placeOf(folder);
    place.users++;
    this.wake(folder);
    const { current } = place.warm;
    const before = place.reach;
    if (reach && Object.values<string[]>({ ...reach }).some((paths) => paths.length > 0)) place.reach = reach;
    const hasOtherReach =
      this.settings.sandbox !== 'danger-full-access' && !isDeepStrictEqual(before, place.reach);
    if (current?.isOpen && (hasOtherReach || current.connection.process.isSandboxOutdated))
      current.connection.stale = true;

    const leave = (): void => {
      if (--place.users === 0 && folder !== this.settings.workspace && !this.stopped) this.rest(folder);
    };
    const lease = await place.warm.lease().catch((error: unknown) => {
      leave();
      throw error;
    });
    let isHeld = true;
    const release = async (): Promise<void> => {
      lease.release();
      await place.warm.retire(lease.agent);
      if (isHeld) leave();
      isHeld = false;
    };
    return { agent: lease.agent, release };
  }

  /** Has `work` lease the agent of the backend's own workspace. */
  async use<T>(work: (agent: Agent) => Promise<T>): Promise<T> {
    const lease = await this.lease(this.settings.workspace);
    return work(lease.agent).finally(() => lease.release());
  }

  /** Ends the agent of a workspace that is not the backend's own, unless it is in use. */
  async end(workspace: string): Promise<void> {
    const place = this.places.get(workspace);
    if (!place || place.users > 0 || workspace === this.settings.workspace) return;
    this.wake(workspace);
    this.places.delete(workspace);
    const ended = place.warm.stop().finally(() => {
      if (this.ending.get(workspace) === ended) this.ending.delete(workspace);
    });
    this.ending.set(workspace, ended);
    await ended;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.idle.forEach(clearTimeout);
    await Promise.all([...[...this.places.values()].map(({ warm }) => warm.stop()), ...this.ending.values()]);
  }

  private placeOf(workspace: string): Place {
    const { settings, host } = this;
    const start = async (signal: AbortSignal): Promise<Agent> => {
      // The agent before it may still be saving the session.
      await this.ending.get(workspace);
      return Agent.start({ ...settings, workspace, reach: place.reach }, host, signal);
    };
    const place: Place = this.places.get(workspace) ?? { warm: new WarmAgent(host, start), users: 0 };
    this.places.set(workspace, place);
    return place;
  }

  private wake(workspace: string): void {
    clearTimeout(this.idle.get(workspace));
    this.idle.delete(workspace);
  }

  private rest(workspace: string): void {
    const agent = this.places.get(workspace)?.warm.current;
    // Its context would lose its history.
    if (agent?.isOpen && !agent.sessions.canResume) return;
    this.idle.set(
      workspace,
      setTimeout(() => void this.end(workspace), this.settings.idleSeconds * 1000).unref(),
    );
    for (const oldest of [...this.idle.keys()].slice(0, -MAX_IDLE)) void this.end(oldest);
  }
}

/** What the tasks of one started backend share. */
export interface Installation {
  host: Host;
  settings: Settings;
  agents: Agents;
  /** The models of the newest new session, and the one that it began with. */
  models?: Choice;
}

export function installationOf(settings: Settings, host: Host): Installation {
  return { host, settings, agents: new Agents(settings, host) };
}
