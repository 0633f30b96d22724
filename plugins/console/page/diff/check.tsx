import type { Check } from '../../api/changes.js';
import { Code, Text } from '../text.js';
import { counted, verdictOf } from '../wording.js';

function factsOf({ passed, rounds, seconds, exitCode, timedOut, isReported }: Check): string {
  const ending = exitCode === undefined ? !passed && 'no exit status' : `exit status ${exitCode}`;
  const facts = [
    timedOut ? 'timed out' : ending,
    seconds !== undefined && `${seconds} s`,
    rounds !== undefined && counted(rounds, 'round'),
    isReported && 'as the agent reports it',
  ];
  return facts.filter(Boolean).join(' · ');
}

export function CheckResult({ check }: { check: Check | undefined }) {
  if (!check)
    return (
      <div class="check-result" role="group" aria-label="Check">
        <p>
          <b>Not checked</b> <span class="about">The task has no check result for these changes.</span>
        </p>
      </div>
    );
  const { passed, command, isStale, output } = check;
  return (
    <div class={`check-result ${passed ? 'completed' : 'failed'}`} role="group" aria-label="Check">
      <p>
        <b class="verdict">{verdictOf(passed)}</b>{' '}
        <span class="diff-path">
          <Text text={command ?? ''} exact />
        </span>{' '}
        <span class="about">{factsOf(check)}</span>
      </p>
      {isStale && (
        <p class="about">The task went on after this check, so its patch may not be what was checked.</p>
      )}
      {output ? (
        <details open={!passed}>
          <summary>The end of its output</summary>
          <div class="check-output" role="group" aria-label="The check's output" tabIndex={0}>
            <Code text={output} />
          </div>
        </details>
      ) : (
        <p class="about">{output === undefined ? 'Its output was not kept.' : 'It printed nothing.'}</p>
      )}
    </div>
  );
}
