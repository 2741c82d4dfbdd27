import { SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Refusal, url } from "../api/http";
import type { Paged } from "../api/types";
import { useLive } from "../api/useLive";
import { t } from "../i18n";
import { hrefWith, navigate, route, setQuery, type Query } from "../lib/router";
import { mixedVhosts } from "../shell/scope";
import { Button } from "./Button";
import { Empty } from "./Empty";
import { FilterBox } from "./FilterBox";
import { Loaded } from "./Loaded";
import { Pager } from "./Pager";
import { Panel } from "./Panel";
import { Table, type Column, type Order } from "./Table";

const pageSize = 50;

/** Returns the order that the address asks for, or else the given one. A - before a field means descending. */
export function orderOf(initial: string): Order {
  const sort = route.value.query.sort ?? initial;
  return {
    by: sort.replace(/^-/, ""),
    descending: sort.startsWith("-"),
    set: (by, descending) => setQuery({ sort: descending ? `-${by}` : by, page: undefined }),
  };
}

/** Reads the page of a listing that the address asks for. The broker filters, sorts and cuts it. */
export function usePage<Answer>(path: string[], order: Order, query: Query = {}, every?: number) {
  const page = Math.max(1, Math.floor(Number(route.value.query.page)) || 1);
  const paging = {
    page,
    page_size: pageSize,
    name: route.value.query.q,
    sort: order.by || undefined,
    sort_reverse: order.descending,
  };
  const live = useLive<Answer>(url(path, { ...paging, ...query }), { every });
  // The listing has shrunk, and the page is past its end.
  const beyond = page > 1 && live.error instanceof Refusal && live.error.status === 400;
  useEffect(() => {
    if (beyond) setQuery({ page: undefined });
  }, [beyond]);
  return live;
}

interface RowsProps<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rowKey: (row: Row) => string;
  /** What stands in its place when there is nothing at all. */
  empty: ComponentChildren;
}

/** One page of a listing, and the way to the others. */
export function Rows<Row>({ page, empty, ...table }: RowsProps<Row> & { page: Paged<Row>; order: Order }) {
  if (page.total_count === 0) return <>{empty}</>;
  if (page.items.length === 0) {
    const clear = <Button href={hrefWith({ q: undefined })}>{t("Clear the filter")}</Button>;
    return <Empty icon={SearchX} title={t("Nothing matches the filter")} action={clear} />;
  }
  return (
    <>
      <Table rows={page.items} {...table} />
      <Pager
        page={page.page}
        size={page.page_size}
        total={page.filtered_count}
        onChange={(next) => navigate(hrefWith({ page: next }))}
      />
    </>
  );
}

interface Props<Row> extends RowsProps<Row> {
  path: string[];
  query?: Query;
  sort?: string;
  /** What the filter looks at, if that is not a name. */
  filter?: string;
}

/** A live listing of any length, whose filter, order and page are in the address. */
export function Listing<Row>({ path, query, sort = "name", filter = t("Filter by name"), ...rows }: Props<Row>) {
  const order = orderOf(sort);
  const live = usePage<Paged<Row>>(path, order, query);
  return (
    <>
      {live.data?.total_count !== 0 && (
        <div class="toolbar">
          <FilterBox parameter="q" label={filter} />
          {!!live.data?.total_count && (
            <span class="end faint">{t("{n:item|items}", { n: live.data.filtered_count })}</span>
          )}
        </div>
      )}
      <Panel busy={live.outdated}>
        <Loaded live={live}>{(page) => <Rows page={page} order={order} {...rows} />}</Loaded>
      </Panel>
    </>
  );
}

/** The column for the vhost, which a listing has only while it mixes several. */
export const vhostColumn = (): Column<{ vhost: string }> | false =>
  mixedVhosts.value && { title: t("Vhost"), sort: "vhost", cell: ({ vhost }) => <bdi class="muted">{vhost}</bdi> };

export const namedKey = ({ vhost, name }: { vhost: string; name: string }) => JSON.stringify([vhost, name]);
