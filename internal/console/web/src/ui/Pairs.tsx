import type { Fields } from "../api/types";
import { fieldValue } from "../lib/format";
import { Facts } from "./Facts";

/** A table of arguments, in a line. */
export function Pairs({ fields }: { fields: Fields }) {
  return (
    <span class="inline">
      {Object.entries(fields).map(([name, value]) => (
        <code key={name} class="key">
          {name}: {fieldValue(value)}
        </code>
      ))}
    </span>
  );
}

/** A table of headers or properties, one to a line. */
export function FieldList({ fields }: { fields: Fields }) {
  return <Facts code facts={Object.entries(fields).map(([name, value]) => [name, <bdi>{fieldValue(value)}</bdi>])} />;
}
