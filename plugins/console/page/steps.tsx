import { useState } from 'preact/hooks';
import { STATE_LABELS, type Step, type Steps, STEPS_PER_PAGE } from '../api.js';
import { taskPath, withQuery } from './client.js';
import { number, Pager, Time } from './controls.js';
import { useAnswer } from './polling.js';
import { Code, Problem, Text } from './text.js';

function Happening({ step: { state, text, command } }: { step: Step }) {
  const isProgress = state === 'working' && text !== '';
  return (
    <div class={`happening ${state}`}>
      {!isProgress && <b>{STATE_LABELS[state]}</b>}
      {text && (
        <p class="prose">
          <Text text={text} exact={command !== undefined || state === 'input_required'} />
        </p>
      )}
    </div>
  );
}

interface Props {
  taskId: string;
  list: 'timeline' | 'commands';
  /** The last page, which is live. */
  newest: Steps;
}

export function StepList({ taskId, list, newest }: Props) {
  const [before, setBefore] = useState<number>();
  const path = before ? withQuery(taskPath(taskId, 'steps'), { list, before: String(before) }) : undefined;
  const earlier = useAnswer<Steps>(path, { repeat: false });
  const total = newest.from + newest.steps.length;
  const end = before ?? total;
  const from = Math.max(0, end - STEPS_PER_PAGE);
  const later = end + STEPS_PER_PAGE;
  return (
    <>
      {newest.from > 0 && (
        <Pager
          label={`${number(from + 1)}–${number(end)} of ${number(total)}`}
          back={['Earlier', from > 0 && (() => setBefore(from))]}
          on={['Later', end < total && (() => setBefore(later < total ? later : undefined))]}
        />
      )}
      <Problem error={earlier.error} />
      <ol class={`steps ${list}`}>
        {(path ? earlier.value : newest)?.steps.map((step, at) => (
          <li key={from + at}>
            <Time time={step.time} />
            {list === 'commands' ? <Code text={step.command ?? ''} /> : <Happening step={step} />}
          </li>
        ))}
      </ol>
    </>
  );
}
