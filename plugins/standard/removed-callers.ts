import { isDeepStrictEqual } from 'node:util';
import { ConfigError, DEFAULT_CALLER, type Pending, type Plugin, RouterError } from '../../core/index.js';

type Listed = NonNullable<Plugin['callers']>[number];

declare module '../../core/index.js' {
  interface Services {
    /** The callers that plugins list. A plugin need not list all that it lets in. */
    callers: {
      listed: Listed[];
      /** Whether a plugin lists this caller, by its name or by a prefix. */
      isListed(caller: string): boolean;
      /** Whether the caller has lost the agent since it made something at `createdAt`. */
      isRevoked(grant: Pick<Pending, 'caller' | 'agent' | 'createdAt'>): boolean;
    };
  }
}

/** What a caller may use, and since when. One that is no longer listed may use no agent. */
interface Right extends Listed {
  since: string;
}

const standsFor = ({ caller, isPrefix }: Listed, name: string): boolean =>
  isPrefix ? name.startsWith(caller) : name === caller;

const isSame = (one: Listed, other: Listed): boolean =>
  one.caller === other.caller && !one.isPrefix === !other.isPrefix;

/** Whoever chooses the rest of a prefixed name must not be able to choose another caller's, and so get its tasks. */
function assertApart(callers: Listed[]): void {
  const all: Listed[] = [{ caller: DEFAULT_CALLER }, ...callers];
  for (const prefix of callers.filter(({ isPrefix }) => isPrefix)) {
    const other = all.find((one) => one !== prefix && standsFor(prefix, one.caller));
    if (!other) continue;
    const message = `A caller whose name starts with the prefix "${prefix.caller}" could pass for "${other.caller}${other.isPrefix ? '…' : ''}". Choose another prefix, or rename that caller.`;
    throw new ConfigError([{ path: 'plugins', message }]);
  }
}

function rightsAfter(before: Right[], listed: Listed[], now: string): Right[] {
  const removed = before.filter((right) => !listed.some((one) => isSame(one, right)));
  return [...listed, ...removed.map((right) => ({ ...right, agents: [] }))].map(
    (wanted) =>
      before.find((one) => isSame(one, wanted) && isDeepStrictEqual(one.agents, wanted.agents)) ?? {
        ...wanted,
        since: now,
      },
  );
}

function rejectionOf(
  { caller, agent, createdAt }: Omit<Pending, 'taskId' | 'contextId'>,
  rights: Right[],
): RouterError | undefined {
  const own = rights.filter((right) => standsFor(right, caller));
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
export function removedCallers(callers: Listed[]): Plugin {
  return {
    name: 'removed-callers',
    async setup(router, host) {
      assertApart(callers);
      const records = host.records<Right[]>('removed-callers');
      const before = (await records.get('rights')) ?? [];
      // The owner is the default caller too.
      const listed = callers.filter(({ caller }) => caller !== DEFAULT_CALLER);
      const rightsNow = (): Right[] => rightsAfter(before, listed, new Date().toISOString());
      let rights = rightsNow();
      host.services.provide('callers', {
        listed: callers,
        isListed: (name) => callers.some((one) => standsFor(one, name)),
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
