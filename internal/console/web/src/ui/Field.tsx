/** The fields of forms. They keep their own state, which the form reads by name when it is submitted. */
import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";

interface Labelled {
  label: string;
  name: string;
  hint?: ComponentChildren;
  initial?: string;
  onChange?: (value: string) => void;
}

/** Returns a field's label and hint around its control, and what ties the three together. */
function useField({ label, name, hint, initial = "", onChange }: Labelled) {
  const id = useId();
  const [value, setValue] = useState(initial);
  const control = {
    id,
    name,
    value,
    "aria-describedby": hint ? `${id}-hint` : undefined,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => {
      setValue(currentTarget.value);
      onChange?.(currentTarget.value);
    },
  };
  const around = (children: ComponentChildren) => (
    <div class="field">
      <label for={id}>{label}</label>
      {children}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
  return { control, around };
}

const verbatim = { autocapitalize: "off", spellcheck: false } as const;

interface TextProps extends Labelled {
  required?: boolean;
  readOnly?: boolean;
  autofocus?: boolean;
  placeholder?: string;
  autocomplete?: string;
  secret?: boolean;
  suggestions?: string[];
}

export function TextField(props: TextProps) {
  const { required, readOnly, autofocus, placeholder, autocomplete = "off", secret, suggestions } = props;
  const { control, around } = useField(props);
  const shared = { ...control, ...verbatim, required, readOnly, autofocus, placeholder, autocomplete };
  if (secret) return around(<input type="password" {...shared} />);
  if (!suggestions) return around(<input type="text" {...shared} />);
  return around(
    <>
      <input type="text" list={`${control.id}-list`} {...shared} />
      <Suggestions id={`${control.id}-list`} values={suggestions} />
    </>,
  );
}

export function Suggestions({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {values.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

export function NumberField(props: Labelled & { min?: number; placeholder?: string }) {
  const { control, around } = useField(props);
  return around(<input type="number" min={props.min} placeholder={props.placeholder} {...control} />);
}

export function TextArea(props: Labelled) {
  const { control, around } = useField(props);
  return around(<textarea rows={5} {...control} {...verbatim} />);
}

export function Select(props: Labelled & { options: (string | [value: string, shown: string])[] }) {
  const options = props.options.map((option) => (typeof option === "string" ? [option, option] : option));
  const { control, around } = useField({ ...props, initial: props.initial ?? options[0]?.[0] });
  return around(
    <select {...control}>
      {options.map(([value, shown]) => (
        <option key={value} value={value}>
          {shown}
        </option>
      ))}
    </select>,
  );
}

export function Checkbox({
  label,
  name,
  hint,
  initial,
}: Pick<Labelled, "label" | "name" | "hint"> & { initial?: boolean }) {
  return (
    <label class="checkbox">
      <input type="checkbox" name={name} defaultChecked={initial} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}
