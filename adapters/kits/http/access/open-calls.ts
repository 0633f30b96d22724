import type { IncomingHttpHeaders } from 'node:http';
import { hasCode, type Identity } from '../../../../core/index.js';

/** A call that has been let in, and has yet to end. */
export interface OpenCall {
  /** The name of the entry that has let it in. */
  entry: string;
  headers: IncomingHttpHeaders;
  /** Its caller, and the agents that it may be using. */
  identity: Identity;
  /** It was let in for its credentials, and not for its OS user. */
  hadToken: boolean;
  close(): void;
}

/** Says who a call is from under one config, or throws. */
export type Identify = (call: OpenCall) => Promise<Identity>;

function covers(now: Identity, { caller, agents }: Identity): boolean {
  if (now.caller !== caller) return false;
  return now.agents === undefined || (agents?.every((agent) => now.agents?.includes(agent)) ?? false);
}

/** The streams and blocking calls on one port. A reload closes those that it would no longer let in. */
export class OpenCalls {
  private readonly calls = new Set<OpenCall>();

  constructor(private identify: Identify) {}

  /** `by` has let the call in. Returns what to call when it has ended. */
  add(call: OpenCall, by: Identify): () => void {
    this.calls.add(call);
    if (by !== this.identify) this.check([call]);
    return () => void this.calls.delete(call);
  }

  recheckWith(identify: Identify): void {
    this.identify = identify;
    this.check(this.calls);
  }

  private check(calls: Iterable<OpenCall>): void {
    // Once for each token, since a plugin may count it as a request.
    const verdicts = new Map<string, Promise<Identity>>();
    for (const call of calls) {
      const { entry, headers, identity, hadToken } = call;
      const key = JSON.stringify([entry, identity.caller, hadToken, headers.authorization ?? headers]);
      const verdict = verdicts.get(key) ?? this.identify(call);
      verdicts.set(key, verdict);
      void verdict
        .then(
          (now) => covers(now, identity),
          // Only a caller who is known has a rate, and a plugin that has changed counts from nothing.
          (error: unknown) => hasCode(error, 'RATE_LIMITED'),
        )
        .then((mayGoOn) => mayGoOn || !this.calls.has(call) || call.close());
    }
  }
}
