import type { RouterError } from '../../../core/index.js';
import { codexErrors, turnFailure } from '../errors.js';
import type { Notification, TurnError } from './protocol.js';

/** Codex retries an unreachable provider without end. This gives up once its retries have brought nothing for a time. */
export class ProviderTimeout {
  /** Set once the provider has been given up on. */
  failure: RouterError | undefined;
  private timer: NodeJS.Timeout | undefined;
  private lastError: TurnError | null = null;

  constructor(
    private readonly seconds: number,
    private readonly giveUp: () => void,
  ) {}

  notified({ method, params }: Notification): void {
    if (method.startsWith('item/')) this.reset();
    if (method !== 'error' || !params.willRetry) return;
    this.lastError = params.error;
    this.timer ??= setTimeout(() => {
      const failure = turnFailure(this.lastError);
      this.failure = failure.code === 'CODEX_TURN_FAILED' ? codexErrors.providerUnreachable() : failure;
      this.giveUp();
    }, this.seconds * 1000);
  }

  reset(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}
