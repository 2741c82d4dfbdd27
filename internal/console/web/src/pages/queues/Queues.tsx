import { Layers, Plus, TriangleAlert } from "lucide-preact";
import { vhostsWith } from "../../api/rights";
import type { Queue } from "../../api/types";
import { levels } from "../../charts/series";
import { Sparkline } from "../../charts/Sparkline";
import { findingsAbout } from "../../doctor/findings";
import { t } from "../../i18n";
import { amount, count } from "../../lib/format";
import { QueueLink } from "../../lib/links";
import { mixedVhosts, scoped } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Listing, namedKey, vhostColumn } from "../../ui/Listing";
import { Page } from "../../ui/Page";
import { figureColumn, type Column } from "../../ui/Table";
import { NewQueue } from "./NewQueue";
import { QueueTraits } from "./Traits";

const query = {
  lengths_age: 60,
  lengths_incr: 2,
  columns: [
    "vhost,name,type,durable,auto_delete,exclusive,policy,effective_settings,state,members,online,behind",
    "consumers,messages_ready,messages_unacknowledged,messages_details",
    "message_stats.publish_details.rate,message_stats.deliver_get_details.rate",
  ].join(),
};

function Name({ queue: { vhost, name } }: { queue: Queue }) {
  const [worst] = findingsAbout("queue", vhost, name);
  return (
    <>
      <QueueLink vhost={vhost} name={name} />
      {worst && (
        <TriangleAlert
          class={`flag toned ${worst.severity === "critical" ? "bad" : "warning"}`}
          role="img"
          aria-label={t("Needs attention")}
        />
      )}
    </>
  );
}

const columns = (): (Column<Queue> | false)[] => [
  { title: t("Name"), sort: "name", kind: "name", cell: (q) => <Name queue={q} /> },
  vhostColumn(),
  { title: t("Traits"), from: "laptop", cell: (q) => <QueueTraits queue={q} /> },
  {
    title: t("Last minute"),
    from: mixedVhosts.value ? "tablet" : undefined,
    cell: (q) => <Sparkline points={levels(q.messages_details)} />,
  },
  figureColumn(t("Ready"), "messages_ready", count),
  figureColumn(t("Unacked"), "messages_unacknowledged", count, "tablet"),
  figureColumn(t("In/s"), "message_stats.publish_details.rate", amount, "tablet"),
  figureColumn(t("Out/s"), "message_stats.deliver_get_details.rate", amount, "tablet"),
  figureColumn(t("Consumers"), "consumers", count, "tablet"),
];

export function Queues() {
  const declare = vhostsWith("configure").length > 0 && (
    <Button icon={Plus} onClick={() => openDialog(<NewQueue />)}>
      {t("New queue")}
    </Button>
  );
  return (
    <Page title={t("Queues")} actions={declare}>
      <Listing
        label={t("Queues")}
        path={scoped("queues")}
        query={query}
        columns={columns()}
        rowKey={namedKey}
        empty={
          <Empty icon={Layers} title={t("No queues yet")} action={declare}>
            {t("A queue appears here as soon as a client declares it.")}
          </Empty>
        }
      />
    </Page>
  );
}
