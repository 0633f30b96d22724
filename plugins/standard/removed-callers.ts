import { isDeepStrictEqual } from 'node:util';
import { DEFAULT_CALLER, type Identity, type Pending, type Plugin, RouterError } from '../../core/index.js';

declare module '../../core/index.js' {
  interface Services {
    /** The callers that plugins list. One that lets in others, as by an identity provider, lists none of those. */
    callers: {
      listed: Identity[];
      /** Whether the caller has lost the agent since it made something at `createdAt`. */
      isRevoked(grant: Pick<Pending, 'caller' | 'agent' | 'createdAt'>): boolean;
    };
  }
}

/** What a caller may use, and since when. One that is no longer listed may use no agent. */
interface Right extends Identity {
  since: string;
}

function rightsAfter(before: Right[], listed: Identity[], now: string): Right[] {
  const removed = before.filter(({ caller }) => !listed.some((one) => one.caller === caller));
  return [...listed, ...removed.map(({ caller }) => ({ caller, agents: [] }))].map(
    ({ caller, agents }) =>
      before.find((one) => one.caller === caller && isDeepStrictEqual(one.agents, agents)) ?? {
        caller,
        agents,
        since: now,
      },
  );
}

function rejectionOf(
  { caller, agent, createdAt }: Omit<Pending, 'taskId' | 'contextId'>,
  rights: Right[],
): RouterError | undefined {
  const own = rights.filter((right) => right.caller === caller);
  // A later task has come by another way, such as a plugin that lists no callers.
  const isRevoked = ({ agents, since }: Right): boolean =>
    agents?.includes(agent) === false && createdAt < since;
  if (own.length === 0 || !own.every(isRevoked)) return undefined;
  return new RouterError(
    'CALLER_REMOVED',
    `The router's config no longer lets the caller ${JSON.stringify(caller)} use the agent "${agent}", so its task does not go on.`,
  );
}

/**
 * Rejects the open tasks of a caller that has lost the right which it had when it sent them. It compares the callers
 * that plugins list with those of earlier starts, so that removing a whole plugin counts too.
 */
export function removedCallers(callers: Identity[]): Plugin {
  return {
    name: 'removed-callers',
    async setup(router, host) {
      const records = host.records<Right[]>('removed-callers');
      const before = (await records.get('rights')) ?? [];
      // The owner is the default caller too.
      const listed = callers.filter(({ caller }) => caller !== DEFAULT_CALLER);
      const rightsNow = (): Right[] => rightsAfter(before, listed, new Date().toISOString());
      let rights = rightsNow();
      host.services.provide('callers', {
        listed: callers,
        isRevoked: (grant) => rejectionOf(grant, rights) !== undefined,
      });
      // Until then the old callers are let in, and a reload may yet be refused.
      router.hooks.configured.tapPromise('removed-callers', async () => {
        rights = rightsNow();
        if (!isDeepStrictEqual(rights, before)) await records.update('rights', () => rights);
      });
      router.hooks.reject.tap('removed-callers', (pending) => rejectionOf(pending, rights));
    },
  };
}
