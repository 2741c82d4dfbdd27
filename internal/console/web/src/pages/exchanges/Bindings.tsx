import { KeyRound, Plus, Unlink } from "lucide-preact";
import { useState } from "preact/hooks";
import { Refusal, url } from "../../api/http";
import { may, vhostsWith } from "../../api/rights";
import type { Binding, Paged } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { defaultExchange, ExchangeLink, Key, Link, to, type Named } from "../../lib/links";
import { scoped } from "../../shell/scope";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Listing, vhostColumn } from "../../ui/Listing";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { Pairs } from "../../ui/Pairs";
import { Panel } from "../../ui/Panel";
import { Table, type Column } from "../../ui/Table";
import { Bind, bindingsPath } from "./Bind";
import { RoutingTabs } from "./Exchanges";

function Unbind({ binding: b }: { binding: Binding }) {
  const address = url([...bindingsPath(b.vhost, b.source, b.destination_type, b.destination), b.properties_key]);
  return (
    <Confirm title={t("Remove the binding?")} verb={t("Unbind")} address={address} done={t("The binding is removed.")}>
      {t("{source} will stop routing “{key}” to {destination}. No queued message is affected.", {
        source: b.source,
        key: b.routing_key,
        destination: b.destination,
      })}
    </Confirm>
  );
}

const bindingKey = (b: Binding) =>
  JSON.stringify([b.vhost, b.source, b.destination_type, b.destination, b.properties_key]);

function bindingColumns(): Record<"source" | "key" | "destination" | "actions", Column<Binding>> {
  return {
    source: {
      title: t("From exchange"),
      sort: "source",
      kind: "name",
      cell: (b) => <ExchangeLink vhost={b.vhost} name={b.source} />,
    },
    key: {
      title: t("Routing key"),
      sort: "routing_key",
      kind: "name",
      cell: (b) => [<Key value={b.routing_key} />, <Pairs fields={b.arguments} />],
    },
    destination: {
      title: t("To"),
      sort: "destination",
      kind: "name",
      cell: (b) => [
        <Link href={to[b.destination_type](b.vhost, b.destination)}>{b.destination}</Link>,
        " ",
        b.destination_type === "exchange" && <Badge>{t("Exchange")}</Badge>,
      ],
    },
    actions: {
      title: t("Actions"),
      kind: "actions",
      cell: (b) =>
        b.source !== "" &&
        may("read", b.vhost, b.source) &&
        may("write", b.vhost, b.destination) && (
          <Button
            small
            kind="quiet"
            icon={Unlink}
            label={t("Unbind")}
            onClick={() => openDialog(<Unbind binding={b} />)}
          />
        ),
    },
  };
}

export function Bindings() {
  const { source, key, destination, actions } = bindingColumns();
  const add = vhostsWith("write").length > 0 && (
    <Button icon={Plus} onClick={() => openDialog(<Bind />)}>
      {t("Add binding")}
    </Button>
  );
  return (
    <Page title={t("Bindings")} actions={add}>
      <RoutingTabs />
      <Listing
        label={t("Bindings")}
        filter={t("Filter by destination")}
        path={scoped("bindings")}
        // This puts last the default exchange's, of which every queue has one.
        sort="-source"
        columns={[source, vhostColumn(), key, destination, actions]}
        rowKey={bindingKey}
        empty={
          <Empty icon={KeyRound} title={t("No bindings yet")} action={add}>
            {t("A binding tells an exchange which messages a queue wants.")}
          </Empty>
        }
      />
    </Page>
  );
}

const panelSize = 10;

/** The bindings at one end of which an object is. An exchange can be at either. */
export function BindingsPanel({ vhost, name, end }: Named & { end: "queue" | "source" | "destination" }) {
  const [page, setPage] = useState(1);
  const path =
    end === "queue"
      ? ["queues", vhost, name, "bindings"]
      : ["exchanges", vhost, name || defaultExchange, "bindings", end];
  const live = useLive<Paged<Binding>>(url(path, { page, page_size: panelSize }), { every: 5000 });
  if (page > 1 && live.error instanceof Refusal) setPage(1);
  const total = live.data?.total_count ?? 0;
  if (end === "destination" && total === 0) return null;

  const title = end === "destination" ? t("Bindings from other exchanges") : t("Bindings");
  const { source, key, destination, actions } = bindingColumns();
  const outgoing = end === "source";
  const allowed =
    name !== "" && (outgoing ? may("read", vhost, name) && may("write", vhost) : may("write", vhost, name));
  const form = outgoing ? (
    <Bind vhost={vhost} source={name} />
  ) : (
    <Bind vhost={vhost} destination={name} kind={end === "queue" ? end : "exchange"} />
  );
  const add = allowed && (
    <Button small icon={Plus} onClick={() => openDialog(form)}>
      {t("Add binding")}
    </Button>
  );
  return (
    <Panel title={title} count={total} actions={add}>
      <Loaded live={live}>
        {({ items }) =>
          total === 0 ? (
            <Empty title={t("No bindings yet")}>{t("A binding tells an exchange which messages a queue wants.")}</Empty>
          ) : (
            <Table
              label={title}
              rows={items}
              rowKey={bindingKey}
              columns={[outgoing ? destination : source, key, actions]}
            />
          )
        }
      </Loaded>
      <Pager page={page} size={panelSize} total={total} onChange={setPage} />
    </Panel>
  );
}
