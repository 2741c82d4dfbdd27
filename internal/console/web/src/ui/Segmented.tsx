import type { ComponentChildren } from "preact";

interface Props<T> {
  label: string;
  value: T;
  options: [value: T, shown: ComponentChildren, name?: string][];
  onChange: (value: T) => void;
}

/** A choice among a few things, all in sight. */
export function Segmented<T extends string>({ label, value, options, onChange }: Props<T>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map(([option, shown, name]) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          aria-label={name}
          title={name}
          onClick={() => onChange(option)}
        >
          {shown}
        </button>
      ))}
    </div>
  );
}
