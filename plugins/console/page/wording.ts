import type { StepReply, Workspace } from '../api/index.js';

export const number = (value: number): string => value.toLocaleString('en');

export const counted = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export const placeOf = ({ repository, base }: Workspace): string =>
  (repository ? `the repository ${repository}` : 'the agent’s own workspace') +
  (base ? `, from ${base}` : '');

export const titleOf = (title: string): string => title || 'A message without text';

/** Who answered a request. */
export const repliedBy = (sender: StepReply['sender'], caller = 'The caller'): string =>
  ({
    caller: `${caller} replied`,
    operator: 'The operator replied',
    plugin: 'A plugin replied',
    expiry: 'Nobody replied in time',
  })[sender];

/** What became of an approval that came after its agent had ended. */
export const LAPSED = 'It was not carried out, since the agent had ended.';

export const verdictOf = (hasPassed: boolean): string => (hasPassed ? 'Check passed' : 'Check failed');
