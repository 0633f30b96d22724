import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Pager } from './controls.js';
import { number } from './wording.js';

/** A browser lays a paragraph out anew for every chunk, so a long text is shown a part at a time. */
export const PART_CHARACTERS = 40_000;

/** `at`, unless that is within a surrogate pair. */
export const wholeCharacterAt = (text: string, at: number): number =>
  (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;

/** Which of `count` parts to show, and the buttons that choose it. A text that began `live` shows its end. */
export function usePart(count: number, live: boolean): [index: number, pager: ComponentChildren] {
  const [chosen, choose] = useState<number>();
  const [follows] = useState(live);
  const last = Math.max(0, count - 1);
  const index = Math.min(chosen ?? (follows ? last : 0), last);
  const pager = last > 0 && (
    <Pager
      label={`Part ${number(index + 1)} of ${number(count)}`}
      back={['Previous part', index > 0 && (() => choose(index - 1))]}
      on={['Next part', index < last && (() => choose(index + 1))]}
    />
  );
  return [index, pager];
}
