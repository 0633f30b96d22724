import { useState } from 'preact/hooks';
import { type AgentView, type Health, STATE_LABELS } from '../api/index.js';
import { Badge, Button, Time } from './controls.js';
import { isAway } from './state/client.js';
import { linkTo } from './state/place.js';
import { useAnswer } from './state/polling.js';
import { Facts, Problem, Text } from './text.js';
import { number } from './wording.js';

function verdictOf(health: Health | undefined, failed: boolean): [look: string, label: string] {
  if (failed) return ['failed', 'The check failed'];
  if (!health) return ['', 'Checking…'];
  if (health.length === 0) return ['', 'Health unknown: this backend has no check'];
  return health.every(({ ok }) => ok) ? ['completed', 'Healthy'] : ['failed', 'Unhealthy'];
}

/** A check may call a peer or start a program, so it runs when asked for and is not polled. */
function Check({ agent, round }: { agent: string; round: number }) {
  const path = `agents/${encodeURIComponent(agent)}/health?round=${round}`;
  const { value, error } = useAnswer<Health>(path, { repeat: false });
  const [look, label] = verdictOf(value, error !== undefined && !isAway(error));
  return (
    <div class="health" role="status">
      <span class={`badge ${look}`}>{label}</span>
      <Problem error={error} />
      {value?.map(({ ok, message }) => (
        <p class={ok ? 'about' : 'problem'}>
          <Text text={message} />
        </p>
      ))}
    </div>
  );
}

function Agent({ agent, round }: { agent: AgentView; round: number }) {
  const { name, backend, description, facts, counts, newest } = agent;
  return (
    <section class="card" aria-label={name}>
      <h2>
        <Text text={name} />{' '}
        <small>
          <Text text={backend} />
        </small>
      </h2>
      {description && (
        <p class="prose">
          <Text text={description} />
        </p>
      )}
      <Check agent={name} round={round} />
      <dl class="figures">
        {counts.map(({ state, count }) => (
          <div key={state}>
            <dt>{STATE_LABELS[state]}</dt>
            <dd>
              <a href={linkTo({ view: 'tasks', agent: name, state })}>{number(count)}</a>
            </dd>
          </div>
        ))}
      </dl>
      <Facts facts={facts} />
      <div class="actions">
        <span class="about">
          {newest ? (
            <>
              <a href={linkTo({ view: 'tasks', agent: name, task: newest.id })}>Latest task</a>{' '}
              <Badge state={newest.state} resumeAt={newest.resumeAt} /> <Time time={newest.time} />
            </>
          ) : (
            'No tasks yet.'
          )}
        </span>
        <a class="button" href={linkTo({ view: 'send', agent: name })}>
          Send a message
        </a>
      </div>
    </section>
  );
}

export function Agents() {
  const { value, error } = useAnswer<AgentView[]>('agents');
  const [round, setRound] = useState(0);
  return (
    <div class="sheet">
      <div class="actions">
        <h1>Agents</h1>
        <Button onPress={() => setRound(round + 1)}>Check again</Button>
      </div>
      <Problem error={error} />
      <div class="cards">
        {value?.map((agent) => (
          <Agent key={agent.name} agent={agent} round={round} />
        ))}
      </div>
    </div>
  );
}
