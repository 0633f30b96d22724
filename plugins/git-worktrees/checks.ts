import { type Finish, type Host, type Records, type Review, RouterError } from '../../core/index.js';
import { diffs } from '../../adapters/kits/agent/index.js';
import type { Contexts } from './contexts.js';
import { activityOf, type CommandOutcome, type CommandPlan, howItEnded, runCommand } from './run-command.js';

interface CheckNote {
  /** While the check runs, the tree that it was given. */
  tree?: string;
  /** Of the newest run. `rounds` counts the agent's attempts. */
  outcome?: CommandOutcome & { rounds: number };
}

function requestToFix(outcome: CommandOutcome): string {
  return [
    `Your changes do not pass this repository's check. \`${outcome.command}\` ${howItEnded(outcome)}.`,
    'Fix the cause, and do not weaken the check. It is run again when you have finished. This is the end of its output:',
    outcome.output || '(nothing)',
  ].join('\n\n');
}

/** Runs the config's `check` on what a task has changed, and sends the agent back while that fails. */
export class Checks {
  /** Pruned with their tasks. */
  private readonly notes: Records<CheckNote>;

  constructor(
    private readonly host: Host,
    private readonly contexts: Contexts,
  ) {
    this.notes = host.records('git-worktree-checks');
  }

  /** Resolves with what to tell the agent, if it has to work on. */
  async review(review: Review): Promise<string | undefined> {
    const { turn, followUps } = review;
    const work = await this.contexts.workOf(turn);
    if (!work?.settings?.check) return undefined;
    const { worktree, settings, cwd, from } = work;
    const key = `${turn.taskId}/check`;

    // A crash has cut a check short, and left what that had written.
    const cutShort = (await this.notes.get(key))?.tree;
    if (cutShort) await worktree.restore(cutShort);
    const tree = await worktree.stage();
    if (followUps === 0 && (await worktree.files.steps(from, tree)).length === 0) return undefined;
    turn.signal.throwIfAborted();

    await this.notes.update(key, (note) => ({ ...note, tree }));
    const plan: CommandPlan = {
      step: 'check',
      id: `check-${followUps + 1}`,
      settings,
      top: worktree.path,
      cwd,
      reach: work.reach,
      signal: turn.signal,
      progress: (text, activity) => review.progress(text, activity),
    };
    // The patch is what was checked, without what the check itself writes.
    const outcome = await runCommand(this.host, plan).finally(() => worktree.restore(tree));
    await this.notes.update(key, () => ({ outcome: { ...outcome, rounds: followUps + 1 } }));
    await turn.report(activityOf(plan, outcome));
    if (outcome.passed) return undefined;

    const failure = `The check, \`${outcome.command}\`, ${howItEnded(outcome)}.`;
    if (followUps >= settings.fixRounds)
      throw new RouterError(
        'CHECK_FAILED',
        `${failure} The task keeps its patch, and the artifact "check" has the output. Send a follow-up in the same context to go on.`,
      );
    await review.progress(
      `${failure} The agent is asked to fix that (${followUps + 1} of ${settings.fixRounds}).`,
    );
    return requestToFix(outcome);
  }

  /** The output is data, since Hermes would show a text artifact in place of the error. */
  async finish(finish: Finish): Promise<void> {
    const { outcome } = (await this.notes.get(`${finish.turn.taskId}/check`)) ?? {};
    // A task that goes on after a check has passed, and does not complete, has another patch than the one checked.
    if (!outcome || (outcome.passed && finish.state !== 'TASK_STATE_COMPLETED')) return;
    const { output, ...summary } = outcome;
    finish.metadata.check = summary;
    diffs.addIfItFits(finish, {
      artifactId: 'check',
      name: 'Check',
      parts: [{ data: { ...summary, output } }],
    });
  }
}
