import { useMemo, useState } from 'preact/hooks';
import type { ChangesView, Omission } from '../../api/changes.js';
import { Button } from '../controls.js';
import { taskPath } from '../state/client.js';
import { useAnswer } from '../state/polling.js';
import { Problem, Text } from '../text.js';
import { number } from '../wording.js';
import { CheckResult } from './check.js';
import { Path } from './file.js';
import { Files } from './files.js';
import { Take } from './take.js';

function LeftOut({ note, names, more }: Omission) {
  return (
    <div class="diff-warning">
      <p>
        <b>Not in the patch.</b> <Text text={note} />
      </p>
      {names.length > 0 && (
        <p>
          {names.map((name, at) => [at > 0 && ', ', <Path path={name} />])}
          {more > 0 && ` and ${number(more)} more`}
        </p>
      )}
    </div>
  );
}

function Review({ taskId, changes }: { taskId: string; changes: ChangesView }) {
  const { patch, caveats, omissions, check, apply } = changes;
  const hasChanged = patch !== undefined || omissions.length > 0;
  if (!hasChanged && !check && !apply) return null;
  return (
    <section class="changes" aria-label="Changes">
      <h3>Changes</h3>
      {!hasChanged && <p>This task has no patch of its own.</p>}
      {(hasChanged || check) && <CheckResult check={check} />}
      {caveats.map((caveat) => (
        <p class="diff-warning">
          <Text text={caveat} />
        </p>
      ))}
      {omissions.map((omission) => (
        <LeftOut {...omission} />
      ))}
      {(patch ?? apply) && <Take taskId={taskId} patch={patch} apply={apply} />}
      {patch && <Files patch={patch.text} />}
    </section>
  );
}

function Loader({ taskId, retry }: { taskId: string; retry: () => void }) {
  const { value, error } = useAnswer<ChangesView>(taskPath(taskId, 'changes'), { repeat: false });
  const review = useMemo(() => value && <Review taskId={taskId} changes={value} />, [taskId, value]);
  if (!error) return review ?? null;
  return (
    <section class="changes" aria-label="Changes">
      <h3>Changes</h3>
      <Problem error={error} />
      <div>
        <Button onPress={retry}>Load the changes again</Button>
      </div>
    </section>
  );
}

/** What an ended task has changed, with its check. It is nothing for a task that has changed nothing. */
export function Changes({ taskId }: { taskId: string }) {
  const [attempt, setAttempt] = useState(0);
  return <Loader key={`${taskId} ${attempt}`} taskId={taskId} retry={() => setAttempt(attempt + 1)} />;
}
