import { ArrowDown, ArrowUp } from "lucide-preact";
import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** The field that the broker sorts by, if the column can be sorted. */
  sort?: string;
  /** A name takes the spare width. Numbers line up on the right. The heading of actions is for screen readers. */
  kind?: "name" | "number" | "actions";
  /** Left out on a phone, or on anything narrower than a laptop. */
  from?: "tablet" | "laptop";
}

export interface Order {
  by: string;
  descending: boolean;
  set: (by: string, descending: boolean) => void;
}

interface Props<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  rowKey: (row: Row) => string;
  order?: Order;
}

const classOf = <Row,>({ kind, from }: Column<Row>) => `${kind ?? ""} ${from ? `from-${from}` : ""}`;

export function Table<Row>({ label, columns, rows, rowKey, order }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="table" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <Heading key={column.title} column={column} order={order} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {shown.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Heading<Row>({ column, order }: { column: Column<Row>; order?: Order }) {
  const { title, sort, kind } = column;
  const sorted = order !== undefined && order.by === sort;
  const direction = order?.descending ? "descending" : "ascending";
  return (
    <th scope="col" class={classOf(column)} aria-sort={sorted ? direction : undefined}>
      {order && sort ? (
        // Of numbers, the largest are the ones that people look for.
        <button type="button" onClick={() => order.set(sort, sorted ? !order.descending : kind === "number")}>
          {title}
          {sorted && (order.descending ? <ArrowDown /> : <ArrowUp />)}
        </button>
      ) : (
        <span class={kind === "actions" ? "unseen" : undefined}>{title}</span>
      )}
    </th>
  );
}

/** A number in a table, of which a zero recedes so that the others stand out. */
export function Numeral({ value, format }: { value?: number; format: (n?: number) => string }) {
  return <span class={value ? undefined : "faint"}>{format(value)}</span>;
}

/** Returns the column for a number, which its dotted path both finds in a row and sorts by. Absent, it is zero. */
export function figureColumn(
  title: string,
  path: string,
  format: (n?: number) => string,
  from?: Column<object>["from"],
): Column<object> {
  const find = (row: unknown) =>
    path.split(".").reduce((within, name) => (within as Record<string, unknown> | undefined)?.[name], row);
  return {
    title,
    from,
    sort: path,
    kind: "number",
    cell: (row) => <Numeral value={Number(find(row) ?? 0)} format={format} />,
  };
}
