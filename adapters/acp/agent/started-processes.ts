import { readlinkSync } from 'node:fs';
import { sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { processes } from '../../kits/agent/index.js';
import type { SavedTask } from '../saved.js';

/** Longer than a tick of the clock of process start times. */
const TICK_MS = 12;

/** A prompt's claim to the processes that the agent starts from `since` on. */
export interface Claim {
  since: number;
  workspace: string;
  /** The prompt has waited for a reply since then, and starts nothing. */
  waitingSince(): number | undefined;
}

function worksIn({ pid }: processes.Tagged, { workspace }: Claim): boolean {
  try {
    return (readlinkSync(`/proc/${pid}/cwd`) + sep).startsWith(workspace + sep);
  } catch {
    return false;
  }
}

/**
 * The processes that one agent starts for its prompts. The protocol does not say which prompt a process is for, so
 * that is told by its start and its folder. One that may be another running prompt's is left until that ends.
 */
export class StartedProcesses {
  private readonly claims = new Set<Claim>();
  /** When the agent was last without a prompt. */
  private busySince = 0;
  /** The machine's processes at that time. */
  private older = new Set<number>();
  /** What it has started to open sessions, such as MCP servers. */
  private readonly helpers = new Set<number>();

  private constructor(
    private readonly agent: SavedTask['process'],
    /** The process sessions of the agent itself. A sandbox starts it in another than its own. */
    private readonly sessions: number[],
    private readonly ownCommands: RegExp | undefined,
  ) {}

  /** Call before the agent has had a prompt. */
  static async of(agent: SavedTask['process'], ownCommands?: RegExp): Promise<StartedProcesses> {
    const own = (await processes.taggedProcesses(0)).filter(({ tag }) => tag === agent.tag);
    return new StartedProcesses(
      agent,
      own.map(({ session }) => session),
      ownCommands,
    );
  }

  get isIdle(): boolean {
    return this.claims.size === 0;
  }

  /** Call before the prompt's session is opened. */
  claim(workspace: string, waitingSince: Claim['waitingSince']): Claim {
    const claim = { since: processes.processClock(), workspace, waitingSince };
    if (this.isIdle) {
      this.busySince = claim.since;
      this.older = new Set(processes.processIds());
      this.helpers.clear();
    }
    this.claims.add(claim);
    return claim;
  }

  /** Call once the session is open. What the agent has started for that is spared. */
  async beforePrompt({ since }: Claim): Promise<void> {
    // A command that starts in the tick in which another prompt has begun to wait could be that one's, and would be left.
    const now = processes.processClock();
    if ([...this.claims].some((other) => other.waitingSince() === now)) await sleep(TICK_MS);
    // Another prompt's command may have started meanwhile. Agents mostly give a command a session of its own.
    for (const { pid, session } of await this.startedSince(since, this.newer()))
      if (this.claims.size === 1 || this.sessions.includes(session)) this.helpers.add(pid);
  }

  /** Whether anything runs that may be this prompt's. */
  async hasAny({ since }: Claim): Promise<boolean> {
    return (await this.startedSince(since)).length > 0;
  }

  /** Ends what the prompt has left running. */
  async end(claim: Claim, usedTools = false): Promise<{ hadAny: boolean; areGone: boolean }> {
    const since = this.busySince;
    // Commands may start so many processes that an old one's id is given out again.
    const ids = usedTools ? undefined : this.newer();
    const found = new Map((await this.startedSince(since, ids)).map((one) => [one.pid, one]));
    const isOthers = (one: processes.Tagged): boolean => {
      const parent = found.get(one.parent);
      if (parent) return isOthers(parent);
      return [...this.claims].some(
        (other) =>
          other !== claim &&
          one.started >= other.since &&
          one.started <= (other.waitingSince() ?? Infinity) &&
          (worksIn(one, other) || !worksIn(one, claim)),
      );
    };
    const hadAny = found.size > 0;
    const areGone =
      !hadAny || (await processes.endProcesses(since, (one) => this.isStarted(one) && !isOthers(one)));
    this.claims.delete(claim);
    return { hadAny, areGone };
  }

  private newer(): number[] {
    return processes.processIds().filter((pid) => !this.older.has(pid));
  }

  private async startedSince(since: number, ids?: number[]): Promise<processes.Tagged[]> {
    return (await processes.taggedProcesses(since, ids)).filter((one) => this.isStarted(one));
  }

  private isStarted({ tag, pid }: processes.Tagged): boolean {
    if (tag !== this.agent.tag || pid === this.agent.pid || this.helpers.has(pid)) return false;
    return !this.ownCommands?.test(processes.procFile(pid, 'cmdline').replaceAll('\0', ' '));
  }
}
