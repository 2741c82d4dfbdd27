import { Cable } from "lucide-preact";
import { url } from "../../api/http";
import type { Channel } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { amount, count, rate } from "../../lib/format";
import { Link, to } from "../../lib/links";
import { section } from "../../shell/scope";
import { Empty } from "../../ui/Empty";
import { Facts } from "../../ui/Facts";
import { Figures } from "../../ui/Figures";
import { Listing, vhostColumn } from "../../ui/Listing";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { figureColumn, type Column } from "../../ui/Table";
import { ConsumersPanel } from "./Consumers";
import { clientsPath, ClientTabs, fromPeer } from "./section";

const modeOf = (c: Channel) => (c.confirm ? t("Confirms") : c.transactional ? t("Transactions") : t("Plain"));

export const channelColumns = (): (Column<Channel> | false)[] => [
  {
    title: t("Channel"),
    sort: "name",
    kind: "name",
    cell: ({ name }) => <Link href={to.channel(name)}>{fromPeer(name)}</Link>,
  },
  vhostColumn(),
  { title: t("User"), sort: "user", from: "laptop", cell: ({ user }) => <bdi>{user}</bdi> },
  { title: t("Mode"), from: "laptop", cell: modeOf },
  figureColumn(t("Consumers"), "consumer_count", count, "tablet"),
  figureColumn(t("Unacked"), "messages_unacknowledged", count),
  figureColumn(t("Unconfirmed"), "messages_unconfirmed", count, "tablet"),
  figureColumn(t("In/s"), "message_stats.publish_details.rate", amount),
  figureColumn(t("Out/s"), "message_stats.deliver_get_details.rate", amount),
];

export function Channels() {
  const empty = (
    <Empty icon={Cable} title={t("No channels")}>
      {t("A client opens one on its connection before it publishes or consumes.")}
    </Empty>
  );
  return (
    <Page title={t("Channels")}>
      <ClientTabs />
      <Listing
        label={t("Channels")}
        filter={t("Filter by address")}
        path={clientsPath("channels")}
        columns={channelColumns()}
        rowKey={({ name }) => name}
        empty={empty}
      />
    </Page>
  );
}

function Summary({ channel: c }: { channel: Channel }) {
  const stats = c.message_stats ?? {};
  const limit = (n?: number) => (n ? count(n) : t("No limit"));
  return (
    <>
      <Figures
        figures={[
          { label: t("Published"), value: rate(stats.publish_details?.rate ?? 0) },
          { label: t("Delivered"), value: rate(stats.deliver_get_details?.rate ?? 0) },
          { label: t("Acked"), value: rate(stats.ack_details?.rate ?? 0) },
          { label: t("Redelivered"), value: rate(stats.redeliver_details?.rate ?? 0) },
          { label: t("Unacked"), value: count(c.messages_unacknowledged) },
          { label: t("Unconfirmed"), value: count(c.messages_unconfirmed) },
        ]}
      />
      <ConsumersPanel consumers={c.consumer_details ?? []} of="channel" />
      <Panel title={t("Details")}>
        <Facts
          facts={[
            [t("Connection"), <Link href={to.connection(c.connection_details.name)}>{c.connection_details.name}</Link>],
            [t("User"), <bdi>{c.user}</bdi>],
            [t("Vhost"), <bdi>{c.vhost}</bdi>],
            [t("Mode"), modeOf(c)],
            [t("Prefetch for each consumer"), limit(c.prefetch_count)],
            [t("Prefetch for the channel"), limit(c.global_prefetch_count)],
          ]}
        />
      </Panel>
    </>
  );
}

export function ChannelPage({ name }: { name: string }) {
  const live = useLive<Channel>(url(["channels", name]));
  return (
    <Page title={fromPeer(name)} parent={{ title: t("Channels"), href: section("channels") }}>
      <Loaded live={live}>{(channel) => <Summary channel={channel} />}</Loaded>
    </Page>
  );
}
