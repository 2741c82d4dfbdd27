import { Cable, Unplug } from "lucide-preact";
import { url, user } from "../../api/http";
import { is } from "../../api/rights";
import type { Channel, Connection } from "../../api/types";
import { useLive } from "../../api/useLive";
import { FindingList } from "../../doctor/FindingList";
import { findingsAbout } from "../../doctor/findings";
import { t } from "../../i18n";
import { ago, byteRate, bytes, count, dateTime, duration } from "../../lib/format";
import { Link, to } from "../../lib/links";
import { section } from "../../shell/scope";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Facts } from "../../ui/Facts";
import { Figures } from "../../ui/Figures";
import { Listing, vhostColumn } from "../../ui/Listing";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { FieldList } from "../../ui/Pairs";
import { Panel } from "../../ui/Panel";
import { ShortTable } from "../../ui/ShortTable";
import { figureColumn, type Column } from "../../ui/Table";
import { channelColumns } from "./Channels";
import { clientsPath, ClientTabs, fromPeer } from "./section";

const titleOf = (c: Connection) => c.user_provided_name || fromPeer(c.name);

function State({ connection: { state } }: { connection: Connection }) {
  if (state === "running") return <Status tone="good">{t("Running")}</Status>;
  if (state === "blocked") return <Status tone="bad">{t("Blocked")}</Status>;
  return <Status tone="warning">{state === "blocking" ? t("Blocked if it publishes") : state}</Status>;
}

const columns = (): (Column<Connection> | false)[] => [
  {
    title: t("Client"),
    sort: "user_provided_name",
    kind: "name",
    cell: (c) => [<Link href={to.connection(c.name)}>{titleOf(c)}</Link>, " ", c.ssl && <Badge>TLS</Badge>],
  },
  { title: t("Address"), sort: "name", from: "tablet", cell: (c) => <span class="muted">{fromPeer(c.name)}</span> },
  vhostColumn(),
  { title: t("User"), sort: "user", from: "laptop", cell: (c) => <bdi>{c.user}</bdi> },
  { title: t("State"), sort: "state", cell: (c) => <State connection={c} /> },
  figureColumn(t("Channels"), "channels", count, "laptop"),
  figureColumn(t("In"), "recv_oct_details.rate", byteRate),
  figureColumn(t("Out"), "send_oct_details.rate", byteRate, "tablet"),
  { title: t("Connected"), sort: "connected_at", kind: "number", from: "laptop", cell: (c) => ago(c.connected_at) },
];

export function Connections() {
  const empty = (
    <Empty icon={Cable} title={t("No connections")}>
      {is("monitoring")
        ? t("Point any AMQP 0-9-1 client at this broker, and it appears here.")
        : t("You see only the connections of your own user.")}
    </Empty>
  );
  return (
    <Page title={t("Connections")}>
      <ClientTabs />
      <Listing
        label={t("Connections")}
        filter={t("Filter by address")}
        path={clientsPath("connections")}
        sort="user_provided_name"
        columns={columns()}
        rowKey={({ name }) => name}
        empty={empty}
      />
    </Page>
  );
}

const useChannels = (name: string) => useLive<Channel[]>(url(["connections", name, "channels"]));

const unackedOn = (channels?: Channel[]) => channels?.reduce((sum, c) => sum + c.messages_unacknowledged, 0);

function Close({ connection }: { connection: Connection }) {
  const { data, error } = useChannels(connection.name);
  const name = titleOf(connection);
  return (
    <Confirm
      title={t("Close {name}?", { name })}
      verb={t("Close connection")}
      address={url(["connections", connection.name])}
      done={t("The connection is closed.")}
      then={section("connections")}
      error={error}
    >
      {data &&
        t(
          "{n:unacked message|unacked messages} will be requeued. Its exclusive queues are deleted, with what they hold.",
          { n: unackedOn(data) ?? 0 },
        )}
    </Confirm>
  );
}

function Summary({ connection: c }: { connection: Connection }) {
  const channels = useChannels(c.name).data;
  return (
    <>
      <FindingList findings={findingsAbout("connection", c.vhost, c.name)} />
      <Figures
        figures={[
          {
            label: t("In"),
            value: byteRate(c.recv_oct_details?.rate),
            note: t("{n} in all", { n: bytes(c.recv_oct) }),
          },
          {
            label: t("Out"),
            value: byteRate(c.send_oct_details?.rate),
            note: t("{n} in all", { n: bytes(c.send_oct) }),
          },
          { label: t("Unacked"), value: count(unackedOn(channels)) },
        ]}
      />
      <Panel title={t("Channels")} count={c.channels}>
        {!!channels?.length && (
          <ShortTable label={t("Channels")} rows={channels} rowKey={({ name }) => name} columns={channelColumns()} />
        )}
        {channels?.length === 0 && <Empty title={t("No channels")} />}
      </Panel>
      <div class="pair">
        <Panel title={t("Details")}>
          <Facts
            facts={[
              [t("Address"), c.name],
              [t("User"), <bdi>{`${c.user} (${c.auth_mechanism})`}</bdi>],
              [t("Vhost"), <bdi>{c.vhost}</bdi>],
              [t("Node"), c.node],
              ["TLS", c.ssl_protocol ?? t("No")],
              [t("Connected"), dateTime(c.connected_at)],
              [t("Heartbeat"), c.timeout ? duration(c.timeout * 1000) : t("Off")],
              [t("Largest frame"), bytes(c.frame_max)],
            ]}
          />
        </Panel>
        <Panel title={t("Client properties")}>
          <FieldList fields={c.client_properties} />
        </Panel>
      </div>
    </>
  );
}

export function ConnectionPage({ name }: { name: string }) {
  const live = useLive<Connection>(url(["connections", name]));
  const c = live.data;
  const close = c && (is("administrator") || c.user === user.value?.name) && (
    <Button kind="danger" icon={Unplug} onClick={() => openDialog(<Close connection={c} />)}>
      {t("Close connection")}
    </Button>
  );
  return (
    <Page
      title={c ? titleOf(c) : fromPeer(name)}
      parent={{ title: t("Connections"), href: section("connections") }}
      about={c && <State connection={c} />}
      actions={close}
    >
      <Loaded live={live}>{(connection) => <Summary connection={connection} />}</Loaded>
    </Page>
  );
}
