import { randomUUID } from 'node:crypto';
import type { Part } from '../../../core/index.js';
import { deferred, type Deferred } from '../../kits/agent/index.js';
import type { Connection } from '../client/connection.js';
import { Refusal } from '../errors.js';
import { findTurn } from './threads/evidence.js';

/** A Codex turn that is under way. */
export interface SteerableTurn {
  connection: Connection;
  threadId: string;
  turnId: string;
  inputFor(parts: Part[]): Promise<object[]>;
}

/** Resolves with whether Codex has queued the input for the turn. It rejects if that is not known. */
export async function steerTurn(
  turn: SteerableTurn,
  parts: Part[],
  clientUserMessageId: string | undefined,
): Promise<boolean> {
  // The sandbox of a running turn cannot be opened for a new file, so that goes to the next turn.
  if (parts.some((part) => part.raw !== undefined)) return false;
  const input = await turn.inputFor(parts);
  try {
    await turn.connection.request('turn/steer', {
      threadId: turn.threadId,
      expectedTurnId: turn.turnId,
      clientUserMessageId,
      input,
    });
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** Passes the caller's messages, one at a time, into the Codex turns of one job. */
export class Steering {
  /** Pending before a Codex turn and between two. It resolves with nothing once the job has ended. */
  private running = deferred<SteerableTurn | undefined>();
  private awaited: { clientId: string; isHeard: Deferred<boolean> } | undefined;

  /** Resolves with whether the message is in the thread. Codex takes it in only between the steps of its turn. */
  async steer(parts: Part[]): Promise<boolean> {
    const turn = await this.running.promise;
    if (!turn) return false;
    const { clientId, isHeard } = (this.awaited = { clientId: randomUUID(), isHeard: deferred<boolean>() });
    if (!(await steerTurn(turn, parts, clientId))) return false;
    if (await isHeard.promise) return true;
    return (await findTurn(turn.connection, { threadId: turn.threadId, clientId })) !== undefined;
  }

  turnBegan(turn: SteerableTurn): void {
    this.running.resolve(turn);
  }

  heard(clientId: string | null): void {
    if (this.awaited?.clientId === clientId) this.awaited.isHeard.resolve(true);
  }

  turnEnded(): void {
    this.close();
    this.running = deferred();
  }

  close(): void {
    this.running.resolve(undefined);
    this.awaited?.isHeard.resolve(false);
  }
}
