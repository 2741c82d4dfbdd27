import { Plus, X } from "lucide-preact";
import { useId, useState } from "preact/hooks";
import type { Fields } from "../api/types";
import { t } from "../i18n";
import { toEntries, toFields, type Entry, type EntryType } from "../lib/entries";
import { Button } from "./Button";
import { Suggestions } from "./Field";
import type { Form } from "./FormDialog";

interface Props {
  label: string;
  name: string;
  initial?: Fields;
  /** Names to suggest, with the types that they take. */
  known?: Partial<Record<string, EntryType>>;
}

/** Edits a table of arguments or headers, which readFields then takes from the form. */
export function FieldsEditor({ label, name, initial = {}, known = {} }: Props) {
  const id = useId();
  const [entries, setEntries] = useState(() => toEntries(initial));
  const types = { text: t("Text"), number: t("Number"), boolean: t("Boolean"), json: "JSON" };
  return (
    <fieldset>
      <legend>{label}</legend>
      <input type="hidden" name={name} value={JSON.stringify(entries)} />
      <Suggestions id={id} values={Object.keys(known)} />
      {entries.map((entry, i) => {
        const edit = (changes: Partial<Entry>) => setEntries(entries.with(i, { ...entry, ...changes }));
        const rename = (name: string) =>
          edit({ name, type: (Object.hasOwn(known, name) && known[name]) || entry.type });
        return (
          <div key={i} class="entry">
            <input
              type="text"
              list={id}
              aria-label={t("Name")}
              placeholder={t("Name")}
              autocapitalize="off"
              value={entry.name}
              onInput={(event) => rename(event.currentTarget.value)}
            />
            <input
              type="text"
              aria-label={t("Value")}
              placeholder={t("Value")}
              autocapitalize="off"
              value={entry.value}
              onInput={(event) => edit({ value: event.currentTarget.value })}
            />
            <select
              aria-label={t("Type")}
              value={entry.type}
              onChange={(event) => edit({ type: event.currentTarget.value as EntryType })}
            >
              {Object.entries(types).map(([type, shown]) => (
                <option key={type} value={type}>
                  {shown}
                </option>
              ))}
            </select>
            <Button
              kind="quiet"
              small
              icon={X}
              label={t("Remove")}
              onClick={() => setEntries(entries.toSpliced(i, 1))}
            />
          </div>
        );
      })}
      <div>
        <Button small icon={Plus} onClick={() => setEntries([...entries, { name: "", value: "", type: "text" }])}>
          {t("Add")}
        </Button>
      </div>
    </fieldset>
  );
}

export const readFields = (form: Form, name: string) => toFields(JSON.parse(form(name)) as Entry[]);
