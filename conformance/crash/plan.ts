import type { Dice } from './dice.js';

/** `codex` is called over A2A, and `peer` over MCP. */
export type AgentName = 'codex' | 'peer';

/** What the backend is to do. It travels as the message's text, so a backend needs no other line to the run. */
export interface Order {
  id: string;
  asks: boolean;
  /** For Codex: runs a command, which needs an approval if it `asks`. */
  command: boolean;
  /** Works until it is canceled. */
  lingers: boolean;
  /** The pause before each piece of the answer. */
  pausesMs: number[];
}

export interface Plan extends Order {
  agent: AgentName;
  startMs: number;
  /** Goes on in the context of the job before, which a kill may have cut short. */
  followsUp: boolean;
  send: 'blocking' | 'immediate' | 'stream';
  /** Each message goes out twice at once. */
  doubles: boolean;
  subscribes: boolean;
  webhook: 'none' | 'with-message' | 'later';
  /** The webhook refuses its first call. */
  webhookBalks: boolean;
  /** `never` cancels the task while it asks. */
  reply: 'approve' | 'deny' | 'never';
  replyMs: number;
  cancelMs: number | undefined;
}

export function planOf(id: string, agent: AgentName, dice: Dice): Plan {
  const asks = dice.oneIn(3);
  const lingers = dice.oneIn(8);
  return {
    id,
    agent,
    asks,
    lingers,
    command: agent === 'codex' && (asks || lingers || dice.oneIn(3)),
    pausesMs: Array.from({ length: 1 + dice.below(4) }, () => dice.below(agent === 'codex' ? 30 : 90)),
    startMs: dice.below(60),
    followsUp: dice.oneIn(2),
    // A blocking send would never name a task that lingers, so nobody could cancel it.
    send: dice.pick(lingers ? ['immediate', 'stream'] : ['blocking', 'immediate', 'stream']),
    doubles: dice.oneIn(3),
    subscribes: dice.oneIn(2),
    webhook: dice.pick(agent === 'codex' ? ['none', 'with-message', 'later'] : ['none', 'later']),
    webhookBalks: dice.oneIn(20),
    reply: lingers ? 'approve' : dice.pick(['approve', 'approve', 'approve', 'deny', 'never']),
    replyMs: dice.below(120),
    cancelMs: lingers || dice.oneIn(6) ? dice.below(200) : undefined,
  };
}

export function promptOf({ id, asks, command, lingers, pausesMs }: Order): string {
  return `order ${JSON.stringify({ id, asks, command, lingers, pausesMs })}`;
}

export function orderIn(prompt: string): Order | undefined {
  return prompt.startsWith('order {') ? (JSON.parse(prompt.slice('order '.length)) as Order) : undefined;
}

export const PIECE_MARK = 'piece-of';

/** No two pieces of a run are alike. */
export function piecesOf({ id, pausesMs }: Order): { pauseMs: number; text: string }[] {
  return pausesMs.map((pauseMs, at) => ({ pauseMs, text: `[${at} ${PIECE_MARK} ${id}]` }));
}

export function answerTo(order: Order): string {
  return piecesOf(order)
    .map(({ text }) => text)
    .join('');
}
