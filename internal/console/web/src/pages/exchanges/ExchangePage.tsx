import { Clock, Send, Trash2, Waypoints } from "lucide-preact";
import { url } from "../../api/http";
import { may } from "../../api/rights";
import type { Binding, Exchange, Paged } from "../../api/types";
import { useLive } from "../../api/useLive";
import { FindingList } from "../../doctor/FindingList";
import { findingsAbout } from "../../doctor/findings";
import { t } from "../../i18n";
import { ago, count, rate } from "../../lib/format";
import { defaultExchange, ExchangeLink, isBuiltIn, Key, to, type Named } from "../../lib/links";
import { href } from "../../lib/router";
import { Browser } from "../../messages/Browser";
import { Publish } from "../../messages/Publish";
import { section } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Facts } from "../../ui/Facts";
import { Figures } from "../../ui/Figures";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Pairs } from "../../ui/Pairs";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { Tabs } from "../../ui/Tabs";
import { Origin } from "../queues/Settings";
import { BindingsPanel } from "./Bindings";
import { ExchangeTraits } from "./Exchanges";

function DeleteExchange({ vhost, name }: Named) {
  const path = ["exchanges", vhost, name];
  const { data, error } = useLive<Exchange>(url(path));
  const bindings = useLive<Paged<Binding>>(url([...path, "bindings", "source"], { page: 1, page_size: 1 })).data
    ?.total_count;
  return (
    <Confirm
      title={t("Delete {name}?", { name })}
      verb={t("Delete")}
      address={url(path)}
      done={t("{name} is deleted.", { name })}
      then={section("exchanges")}
      error={error}
    >
      {data &&
        bindings !== undefined &&
        t(
          "The exchange will be deleted, with {bindings:binding|bindings} and {n:delayed message|delayed messages}. Its queues keep their messages.",
          { bindings, n: data.messages_delayed ?? 0 },
        )}
    </Confirm>
  );
}

function Actions({ exchange: { vhost, name, internal } }: { exchange: Exchange }) {
  return (
    <>
      <Button icon={Waypoints} href={to.around(vhost, "exchange", name)}>
        {t("Topology")}
      </Button>
      {!internal && may("write", vhost, name) && (
        <Button icon={Send} onClick={() => openDialog(<Publish vhost={vhost} exchange={name} />)}>
          {t("Publish")}
        </Button>
      )}
      {!isBuiltIn(name) && may("configure", vhost, name) && (
        <Button
          kind="danger"
          icon={Trash2}
          label={t("Delete")}
          onClick={() => openDialog(<DeleteExchange vhost={vhost} name={name} />)}
        />
      )}
    </>
  );
}

function Unroutable({ exchange: { vhost, name, unroutable_keys: keys = [] } }: { exchange: Exchange }) {
  if (keys.length === 0) return null;
  return (
    <Panel title={t("Recent keys with no route")}>
      <Table
        label={t("Recent keys with no route")}
        rows={keys}
        rowKey={(k) => k.routing_key}
        columns={[
          { title: t("Routing key"), kind: "name", cell: (k) => <Key value={k.routing_key} /> },
          { title: t("Messages"), kind: "number", cell: (k) => count(k.count) },
          { title: t("Last seen"), kind: "number", from: "tablet", cell: (k) => ago(k.last_seen) },
          {
            title: t("Actions"),
            kind: "actions",
            cell: (k) => (
              <Button small href={to.route(vhost, name, k.routing_key)}>
                {t("See why")}
              </Button>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function Summary({ exchange: x }: { exchange: Exchange }) {
  const { vhost, name, alternate_exchange: alternate, message_stats: stats = {} } = x;
  const inAll = (n = 0) => t("{n} in all", { n });
  return (
    <>
      <FindingList findings={findingsAbout("exchange", vhost, name)} />
      <Figures
        figures={[
          { label: t("In"), value: rate(stats.publish_in_details?.rate), note: inAll(stats.publish_in) },
          { label: t("Out"), value: rate(stats.publish_out_details?.rate), note: inAll(stats.publish_out) },
          {
            label: t("Dropped"),
            value: rate(stats.drop_unroutable_details?.rate),
            note: inAll(stats.drop_unroutable),
            tone: stats.drop_unroutable_details?.rate ? "bad" : undefined,
          },
          {
            label: t("Returned"),
            value: rate(stats.return_unroutable_details?.rate),
            note: inAll(stats.return_unroutable),
          },
        ]}
      />
      <Unroutable exchange={x} />
      <BindingsPanel vhost={vhost} name={name} end="source" />
      <BindingsPanel vhost={vhost} name={name} end="destination" />
      <Panel title={t("Details")}>
        <Facts
          facts={[
            [t("Type"), x.type],
            [t("Durable"), x.durable ? t("Yes") : t("No")],
            [t("Vhost"), <bdi>{vhost}</bdi>],
            [
              t("Alternate exchange"),
              alternate && [
                <ExchangeLink vhost={vhost} name={alternate.name} />,
                " · ",
                <Origin source={alternate.source} policy={x.policy} />,
              ],
            ],
            [t("Arguments"), Object.keys(x.arguments).length > 0 && <Pairs fields={x.arguments} />],
          ]}
        />
      </Panel>
    </>
  );
}

export function ExchangePage({ vhost, name, view }: Named & { view?: string }) {
  const path = ["exchanges", vhost, name];
  const live = useLive<Exchange>(url(path));
  const browsing = view === "messages";
  const tabs = (x: Exchange) => [
    { title: t("Summary"), href: href(path), current: !browsing },
    { title: t("Delayed messages"), href: href([...path, "messages"]), current: browsing, count: x.messages_delayed },
  ];
  const empty = (
    <Empty icon={Clock} title={t("No messages here")}>
      {t("A message with an x-delay header waits here until it is due.")}
    </Empty>
  );
  return (
    <Page
      title={name === defaultExchange ? t("The default exchange") : name}
      parent={{ title: t("Exchanges"), href: section("exchanges") }}
      about={live.data && <ExchangeTraits exchange={live.data} />}
      vhost={vhost}
      actions={live.data && <Actions exchange={live.data} />}
    >
      <Loaded live={live}>
        {(x) => (
          <>
            {x.type === "x-delayed-message" && may("read", vhost, name) && <Tabs tabs={tabs(x)} />}
            {browsing ? <Browser pile={{ vhost, path, replayable: false }} empty={empty} /> : <Summary exchange={x} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
