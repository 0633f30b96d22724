import { Time } from '../controls.js';
import { number } from '../wording.js';

export function When({ time }: { time: string }) {
  const minutes = Math.ceil((Date.parse(time) - Date.now()) / 60_000);
  const left = minutes < 60 ? `${minutes} min` : `${number(Math.floor(minutes / 60))} h ${minutes % 60} min`;
  return (
    <>
      <Time time={time} /> ({minutes > 0 ? `in ${left}` : 'due now'})
    </>
  );
}

const faint = (text: string) => <span class="faint">{text}</span>;
export const tokens = (count: number | null) => (count === null ? faint('unknown') : number(count));
export const limit = (count: number | undefined) => (count === undefined ? faint('no limit') : number(count));

/** A sum that lacks some tasks is a lower bound. */
export const atLeast = (count: number | null, unreported: number) =>
  unreported === 0 ? tokens(count) : count ? [faint('at least '), number(count)] : tokens(null);
