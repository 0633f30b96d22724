import { useEffect, useState } from 'preact/hooks';
import { Button } from './controls.js';

const COPIED = 'Copied';
const COPIED_SHOWN_MS = 3000;

export function Copy({ label, text }: { label: string; text: () => string }) {
  const [outcome, setOutcome] = useState('');
  useEffect(() => {
    if (outcome !== COPIED) return;
    const timer = setTimeout(() => setOutcome(''), COPIED_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text());
      setOutcome(COPIED);
    } catch {
      setOutcome('The browser does not let this page copy. Select the text instead.');
    }
  };
  return (
    <>
      <span aria-live="polite" class={outcome === COPIED ? undefined : 'problem'}>
        {outcome}
      </span>
      <Button onPress={() => void copy()}>{label}</Button>
    </>
  );
}
