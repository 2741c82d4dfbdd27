/** A table of arguments or headers while it is being edited: each value is text, with the type that it is to have. */
import type { Fields } from "../api/types";
import { t } from "../i18n";

export type EntryType = "text" | "number" | "boolean" | "json";

export interface Entry {
  name: string;
  value: string;
  type: EntryType;
}

export function toEntries(fields: Fields): Entry[] {
  return Object.entries(fields).map(([name, value]) => {
    if (typeof value === "string") return { name, value, type: "text" };
    const type = typeof value;
    return { name, value: JSON.stringify(value), type: type === "number" || type === "boolean" ? type : "json" };
  });
}

function valueOf({ name, value, type }: Entry): unknown {
  if (type === "text") return value;
  let parsed: unknown;
  try {
    parsed = JSON.parse(value);
  } catch {
    // It is refused below.
  }
  if (type === "number" && typeof parsed !== "number") throw new Error(t("{name} must be a number.", { name }));
  if (type === "boolean" && typeof parsed !== "boolean") throw new Error(t("{name} must be true or false.", { name }));
  if (parsed === undefined) throw new Error(t("{name} is not valid JSON.", { name }));
  if (Number.isInteger(parsed) && !Number.isSafeInteger(parsed)) {
    throw new Error(t("{name} is too large for a browser to send exactly.", { name }));
  }
  return parsed;
}

/** Returns the table, without its blank rows. It throws if an entry is not what it says it is. */
export function toFields(entries: Entry[]): Fields {
  const given = entries.filter(({ name, value }) => name || value);
  for (const [i, { name, value }] of given.entries()) {
    if (!name) throw new Error(t("The value {value} has no name.", { value }));
    if (given.findIndex((other) => other.name === name) < i) throw new Error(t("{name} is given twice.", { name }));
  }
  return Object.fromEntries(given.map((entry) => [entry.name, valueOf(entry)]));
}
