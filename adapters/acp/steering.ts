import type { Part } from '../../core/index.js';
import { deferred } from '../kits/agent/index.js';
import type { Connection } from './agent/connection.js';
import { blocksOf } from './content.js';

interface RunningPrompt {
  connection: Connection;
  sessionId: string;
}

/** Brings further messages into the prompt of one job. A message waits until the agent is seen to work on that. */
export class Steering {
  private readonly prompt = deferred<RunningPrompt | undefined>();

  open(prompt: RunningPrompt): void {
    this.prompt.resolve(prompt);
  }

  close(): void {
    this.prompt.resolve(undefined);
  }

  /** Resolves with whether the agent has taken them. */
  async send(parts: Part[]): Promise<boolean> {
    const { connection, sessionId } = (await this.prompt.promise) ?? {};
    if (!connection || sessionId === undefined) return false;
    return connection.steer(sessionId, blocksOf(parts, connection.capabilities.promptCapabilities));
  }
}
