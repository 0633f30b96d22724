import type { SeededRandom } from '../seeded-random.js';

/** `codex` is called over A2A, and `peer` over MCP. */
export type AgentName = 'codex' | 'peer';

/** What the backend is to do. It travels as the message's text, so a backend needs no other channel to the run. */
export interface Script {
  id: string;
  asks: boolean;
  /** For Codex: runs a command, which needs an approval if it `asks`. */
  command: boolean;
  /** The command needs an approval, which a rule decides. */
  rule?: 'allowed' | 'denied';
  /** Works until it is canceled. */
  hangs: boolean;
  /** For Codex: its model first meets a rate limit, never answers, or goes on until the task's budget is spent. */
  trouble?: 'limit' | 'stall' | 'overspend';
  /** The pause before each piece of the answer. */
  pausesMs: number[];
}

export interface Plan extends Script {
  agent: AgentName;
  startMs: number;
  /** Goes on in the context of the job before, which a kill may have cut short. */
  followsUp: boolean;
  send: 'blocking' | 'immediate' | 'stream';
  /** Each message goes out twice at once. */
  sendsTwice: boolean;
  subscribes: boolean;
  webhook: 'none' | 'with-message' | 'later';
  /** The webhook refuses its first call. */
  webhookFailsOnce: boolean;
  /** `never` cancels the task while it asks. */
  reply: 'approve' | 'deny' | 'never';
  replyMs: number;
  cancelMs: number | undefined;
  /** When a further message is sent to the task. */
  steerMs: number | undefined;
}

export function planOf(id: string, agent: AgentName, random: SeededRandom): Plan {
  const asks = random.oneIn(3);
  const hangs = random.oneIn(8);
  const command = agent === 'codex' && (asks || hangs || random.oneIn(3));
  const night = random.fork('night');
  const isPlain = !asks && !hangs && !command;
  // A stall holds up its round, so it is rare.
  const grave = night.oneIn(40) ? 'stall' : night.oneIn(10) ? 'overspend' : undefined;
  const trouble = agent === 'codex' ? (night.oneIn(8) ? 'limit' : isPlain ? grave : undefined) : undefined;
  const steers = isPlain && (trouble ?? 'limit') === 'limit' && night.oneIn(2);
  return {
    id,
    agent,
    asks,
    hangs,
    command,
    rule: command && !asks && !hangs && night.oneIn(2) ? night.pick(['allowed', 'denied']) : undefined,
    trouble,
    steerMs: steers ? night.below(300) : undefined,
    pausesMs: Array.from({ length: 1 + random.below(4) }, () => random.below(agent === 'codex' ? 30 : 90)),
    startMs: random.below(60),
    followsUp: random.oneIn(2),
    // A blocking send would never name a task that hangs, so nobody could cancel it.
    send: random.pick(hangs ? ['immediate', 'stream'] : ['blocking', 'immediate', 'stream']),
    sendsTwice: random.oneIn(3),
    subscribes: random.oneIn(2),
    webhook: random.pick(agent === 'codex' ? ['none', 'with-message', 'later'] : ['none', 'later']),
    webhookFailsOnce: random.oneIn(20),
    reply: hangs ? 'approve' : random.pick(['approve', 'approve', 'approve', 'deny', 'never']),
    replyMs: random.below(120),
    cancelMs: hangs || random.oneIn(6) ? random.below(200) : undefined,
  };
}

/** A job's first message, or the one that steers it. Both are answered alike. */
export interface Line {
  script: Script;
  effect: 'message' | 'steer';
}

export function promptOf(
  { id, asks, command, rule, hangs, trouble, pausesMs }: Script,
  effect: Line['effect'] = 'message',
): string {
  return `${effect} ${JSON.stringify({ id, asks, command, rule, hangs, trouble, pausesMs })}`;
}

/** A task that is steered before it begins gets both in one prompt. */
export function linesIn(prompt: string): Line[] {
  return [...prompt.matchAll(/^(message|steer) (\{.*\})$/gm)].map(([, effect, json = '']) => ({
    script: JSON.parse(json) as Script,
    effect: effect === 'steer' ? effect : 'message',
  }));
}

export const PIECE_MARK = 'piece-of';

/** No two pieces of a run are alike. */
export function piecesOf({ id, pausesMs }: Script): { pauseMs: number; text: string }[] {
  return pausesMs.map((pauseMs, at) => ({ pauseMs, text: `[${at} ${PIECE_MARK} ${id}]` }));
}

export function answerTo(script: Script): string {
  return piecesOf(script)
    .map(({ text }) => text)
    .join('');
}
