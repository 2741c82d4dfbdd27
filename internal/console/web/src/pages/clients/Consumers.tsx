import { Inbox } from "lucide-preact";
import type { Consumer } from "../../api/types";
import { t } from "../../i18n";
import { count } from "../../lib/format";
import { Link, QueueLink, to } from "../../lib/links";
import { scoped } from "../../shell/scope";
import { Badge, Status } from "../../ui/Badge";
import { Empty } from "../../ui/Empty";
import { Listing } from "../../ui/Listing";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { ShortTable } from "../../ui/ShortTable";
import type { Column } from "../../ui/Table";
import { ClientTabs, fromPeer } from "./section";

const consumerKey = (c: Consumer) => JSON.stringify([c.channel_details.name, c.consumer_tag]);

const columns = (of?: "queue" | "channel"): (Column<Consumer> | false)[] => [
  of !== "queue" && { title: t("Queue"), sort: "queue.name", kind: "name", cell: (c) => <QueueLink {...c.queue} /> },
  {
    title: t("Tag"),
    sort: "consumer_tag",
    kind: "name",
    cell: (c) => [<bdi>{c.consumer_tag}</bdi>, " ", c.exclusive && <Badge>{t("exclusive")}</Badge>],
  },
  of !== "channel" && {
    title: t("Channel"),
    from: "tablet",
    cell: ({ channel_details: { name } }) => <Link href={to.channel(name)}>{fromPeer(name)}</Link>,
  },
  {
    title: t("State"),
    cell: (c) => (c.active ? <Status tone="good">{t("Active")}</Status> : <Status>{t("Waiting")}</Status>),
  },
  { title: t("Acks"), from: "laptop", cell: (c) => (c.ack_required ? t("Manual") : t("Automatic")) },
  {
    title: t("Prefetch"),
    sort: "prefetch_count",
    kind: "number",
    from: "tablet",
    cell: (c) => (c.prefetch_count ? count(c.prefetch_count) : t("No limit")),
  },
];

export function ConsumersPanel({ consumers, of }: { consumers: Consumer[]; of: "queue" | "channel" }) {
  return (
    <Panel title={t("Consumers")} count={consumers.length}>
      {consumers.length > 0 ? (
        <ShortTable label={t("Consumers")} rows={consumers} rowKey={consumerKey} columns={columns(of)} />
      ) : (
        <Empty title={t("No consumers")}>
          {of === "queue" && t("Messages wait in their queues until a client consumes them.")}
        </Empty>
      )}
    </Panel>
  );
}

export function Consumers() {
  const empty = (
    <Empty icon={Inbox} title={t("No consumers")}>
      {t("Messages wait in their queues until a client consumes them.")}
    </Empty>
  );
  return (
    <Page title={t("Consumers")}>
      <ClientTabs />
      <Listing
        label={t("Consumers")}
        filter={t("Filter by tag")}
        path={scoped("consumers")}
        sort="queue.name"
        columns={columns()}
        rowKey={consumerKey}
        empty={empty}
      />
    </Page>
  );
}
