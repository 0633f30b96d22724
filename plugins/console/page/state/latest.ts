import { useRef } from 'preact/hooks';

/** The value, or while it is being loaded anew, the last one that there was. */
export function useLatest<T>(value: T | undefined): T | undefined {
  const latest = useRef(value);
  latest.current = value ?? latest.current;
  return latest.current;
}
