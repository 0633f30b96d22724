interface SelectProps {
  /** For a select that stands in no label. */
  label?: string;
  /** What choosing nothing means, if that can be chosen. */
  none?: string;
  /** Names, or what is shown by each value. */
  options: string[] | Record<string, string>;
  value: string;
  onChange: (value: string) => void;
}

/** A link or a draft may have a value that is not offered. That stays in sight, since it is in effect all the same. */
export function Select({ label, none, options, value, onChange }: SelectProps) {
  const texts = new Map(Array.isArray(options) ? options.map((one) => [one, one]) : Object.entries(options));
  if (value && !texts.has(value)) texts.set(value, value);
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {none && <option value="">{none}</option>}
      {[...texts].map(([one, text]) => (
        <option key={one} value={one}>
          {text}
        </option>
      ))}
    </select>
  );
}
