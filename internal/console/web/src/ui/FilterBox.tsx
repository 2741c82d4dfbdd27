import { ListFilter, type LucideIcon } from "lucide-preact";
import { useTyped } from "../lib/useTyped";

interface Props {
  parameter: string;
  label: string;
  icon?: LucideIcon;
}

/** A text box whose text is a parameter of the address. */
export function FilterBox({ parameter, label, icon: Icon = ListFilter }: Props) {
  const [text, setText] = useTyped(parameter);
  return (
    <div class="filter">
      <Icon />
      <input
        type="search"
        name={parameter}
        aria-label={label}
        placeholder={label}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </div>
  );
}
