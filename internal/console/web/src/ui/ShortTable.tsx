import { useState } from "preact/hooks";
import { Pager } from "./Pager";
import { Table, type Column } from "./Table";

const size = 10;

interface Props<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  rowKey: (row: Row) => string;
}

/** A table for a panel of a larger page, which draws a few of its rows at a time however many it is given. */
export function ShortTable<Row>({ rows, ...table }: Props<Row>) {
  const [wanted, setPage] = useState(1);
  const page = Math.min(wanted, Math.ceil(rows.length / size));
  return (
    <>
      <Table rows={rows.slice((page - 1) * size, page * size)} {...table} />
      <Pager page={page} size={size} total={rows.length} onChange={setPage} />
    </>
  );
}
