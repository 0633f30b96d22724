import { RouterError } from '../../../../core/control/index.js';
import { EXIT } from '../../../output/exit-status.js';
import { CommandError } from '../../../output/failure.js';
import { shownName } from '../../../output/patch.js';

const SHOWN_FILES = 50;

function aboutFiles(code: string, problem: string, names: Iterable<string>, fix: string): CommandError {
  const files = [...new Set(names)].map(shownName);
  const more = files.length > SHOWN_FILES ? [`and ${files.length - SHOWN_FILES} more`] : [];
  const list = [...files.slice(0, SHOWN_FILES), ...more].map((line) => `  ${line}\n`).join('');
  return new CommandError(code, `Nothing was changed. ${problem}\n${list}${fix}`, { files }, EXIT.failed);
}

/** Why work is not applied. */
export const refusals = {
  conflict: (names: string[]) =>
    aboutFiles(
      'CONFLICT',
      "The task's work conflicts with this checkout in:",
      names,
      'Send the job again from your newest commit, or resolve it yourself: `tasks diff ID | git apply --3way`.',
    ),
  uncommitted: (names: string[]) =>
    aboutFiles(
      'UNCOMMITTED_WORK',
      'These files are in the way, and are uncommitted, untracked or ignored:',
      names,
      'Commit, stash or move them, or use --branch NAME.',
    ),
  noPatch: () => new CommandError('NO_PATCH', 'The task has no changes to apply.', {}, EXIT.failed),
  badPatch: (complaint: string) =>
    new RouterError('INVALID_PATCH', `Nothing was changed. Git refuses the patch:\n${complaint}`),
  wrongRepository: (top: string) =>
    new RouterError(
      'WRONG_REPOSITORY',
      `Nothing was changed. ${top} does not have what the task started from. Is it the task's repository? If so, run \`git fetch\`.`,
    ),
  incomplete: (gap: string, branch: string | undefined) =>
    new RouterError(
      'INCOMPLETE_WORK',
      `Nothing was changed, since only a part of the work is at hand: ${gap}.` +
        (branch ? ` Fetch the branch ${branch} from the router's repository, and try again.` : ''),
    ),
};
