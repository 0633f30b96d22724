import type { Workspace } from '../../api/index.js';
import { number } from '../controls.js';

export const counted = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export const placeOf = ({ repository, base }: Workspace): string =>
  (repository ? `the repository ${repository}` : 'the agent’s own workspace') +
  (base ? `, from ${base}` : '');
