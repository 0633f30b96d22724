import { hasCode, type Router, RouterError } from '../../../../core/index.js';

const LINES_PER_MINUTE = 10;
const MINUTE_MS = 60_000;

/** Refuses a token. The `message` is for its caller. The `reason` is for the log, and quotes nothing of the token. */
export class TokenRefusal extends RouterError {
  constructor(
    readonly reason: string,
    message: string,
    code: 'UNAUTHENTICATED' | 'FORBIDDEN' = 'UNAUTHENTICATED',
  ) {
    super(code, message);
  }
}

/** `undefined` if the error is no verdict on the token, as when its caller is over a rate limit. */
function reasonIn(error: unknown): string | undefined {
  if (error instanceof TokenRefusal) return error.reason;
  if (hasCode(error, 'UNAUTHENTICATED')) return 'not accepted';
  return hasCode(error, 'FORBIDDEN') ? 'not permitted' : undefined;
}

/** Logs an entry's first few refused tokens of each minute and then only their number, so that a flood cannot fill the disk. */
export class RefusalLog {
  private count = 0;

  constructor(
    private readonly log: Pick<Router['log'], 'warn'>,
    private readonly entry: string,
  ) {}

  add(error: unknown, address: string | undefined): void {
    const reason = reasonIn(error);
    if (reason === undefined) return;
    if (this.count === 0) setTimeout(() => this.endMinute(), MINUTE_MS).unref();
    if (++this.count <= LINES_PER_MINUTE)
      this.log.warn({ entry: this.entry, address, reason }, 'a token was refused');
  }

  private endMinute(): void {
    const count = this.count - LINES_PER_MINUTE;
    if (count > 0) this.log.warn({ entry: this.entry, count }, 'more tokens were refused in the last minute');
    this.count = 0;
  }
}
