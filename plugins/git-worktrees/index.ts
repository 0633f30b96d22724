import { diffs, endOrphans } from '../../adapters/kits/agent/index.js';
import { defineFactory, hasCode, type Host, isTerminal, type Plugin, type Router } from '../../core/index.js';
import { Checks } from './checks.js';
import { Contexts } from './contexts.js';
import { explain, explained } from './errors.js';
import { findingsOf } from './findings.js';
import { offerContexts } from './listing.js';
import { idOf } from './notes.js';
import { IDLE_SECONDS, Options } from './options.js';
import { reachInPlace } from './reach.js';
import { Selection } from './selection.js';
import { Tidier } from './tidy.js';

const NAME = 'git-worktrees';

/**
 * Gives each context a git worktree and a branch of its own, checks each task's changes, and returns them as a patch.
 *
 * @example
 * plugins: [gitWorktrees({ copy: ['node_modules'], check: 'npm test' })]
 */
export const gitWorktrees = defineFactory(Options, (options): Plugin => {
  let contexts: Contexts;
  let tidier: Tidier | undefined;
  const agentsOf = (router: Router): string[] => options.agents ?? router.agents;
  const check = (router: Router, host: Host) =>
    findingsOf({ router, host, options, contexts }, agentsOf(router));
  return {
    name: NAME,
    isolates: (agent) => options.agents?.includes(agent) ?? true,
    setup(router, host) {
      router.assertAgents(agentsOf(router));
      const inPlace = router.agents.filter((agent) => !agentsOf(router).includes(agent));
      const repositories = new diffs.Repositories(router, host, inPlace);
      contexts = new Contexts(router, host, options, repositories);
      tidier = new Tidier(router, host, contexts, (options.idleSeconds ?? IDLE_SECONDS) * 1000);
      const checks = new Checks(host, contexts);
      const { task, context } = router.hooks;

      const selection = new Selection(router, host, options, repositories.git, contexts.notes);
      host.services.provide('workspaces', selection);
      router.hooks.card.tap(NAME, (card, agent, caller) => selection.declare(card, agent, caller));
      task.admit.tapPromise(NAME, (request) => selection.admit(request));
      task.prepare.tapPromise(NAME, (preparation) => selection.prepare(preparation));
      task.settled.tapPromise(NAME, (settled) => selection.keep(settled, settled.task.metadata));
      context.close.tapPromise(NAME, (key) => selection.forget(key));

      task.prepare.tapPromise(NAME, async (preparation) => {
        const { agent, backend } = preparation;
        if (backend.workspace === undefined) return;
        if (agentsOf(router).includes(agent))
          await contexts.prepare(preparation, backend.workspace).catch(explain);
        else
          preparation.settings.reach = await reachInPlace(
            { router, host, options, repositories },
            preparation,
            backend.workspace,
          );
      });
      // A review costs every task of the router a commit.
      if ([options, ...Object.values(options.repositories ?? {})].some((settings) => settings.check))
        task.review.tapPromise(NAME, (review) => checks.review(review).catch(explain));
      task.finish.tapPromise(NAME, async (finish) => {
        await contexts.finish(finish).catch((error: unknown) => {
          // The router runs this hook again after an outage of the store.
          if (finish.state === 'TASK_STATE_COMPLETED' || hasCode(error, 'STORE_UNAVAILABLE')) explain(error);
          // A task that has failed or was canceled keeps its own status.
          host.log.warn({ taskId: finish.turn.taskId, err: error }, 'git could not commit the worktree');
          diffs.addLeftOut(finish, [{ note: explained(error).message }]);
        });
        await checks.finish(finish);
      });
      task.settled.tapPromise(NAME, async (settled) => {
        if (!isTerminal(settled.task.status.state)) return;
        await repositories.unwatch(settled.task.id);
        await tidier?.tidy(idOf(settled, host.routerId));
      });
      context.close.tapPromise(NAME, (key) => contexts.close(idOf(key, host.routerId)).catch(explain));
      offerContexts(router, host, contexts, repositories.git);
    },
    async start(router, host) {
      await endOrphans(host);
      await check(router, host);
      tidier?.start();
    },
    stop: () => tidier?.stop(),
    check,
  };
});

export default gitWorktrees;
