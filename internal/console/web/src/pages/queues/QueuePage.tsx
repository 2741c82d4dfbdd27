import { Eraser, Inbox, Send, Trash2, Undo2, Waypoints } from "lucide-preact";
import { url } from "../../api/http";
import { may } from "../../api/rights";
import type { Queue } from "../../api/types";
import { useLive } from "../../api/useLive";
import { RangeChoice, samples } from "../../charts/range";
import { DepthChart, RatesChart } from "../../charts/traffic";
import { FindingList } from "../../doctor/FindingList";
import { findingsAbout } from "../../doctor/findings";
import { t } from "../../i18n";
import { to, type Named } from "../../lib/links";
import { route, setQuery } from "../../lib/router";
import { Browser, messageFilter } from "../../messages/Browser";
import { queuePile } from "../../messages/piles";
import { Publish } from "../../messages/Publish";
import { Replay } from "../../messages/Replay";
import { section } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Segmented } from "../../ui/Segmented";
import { Tabs } from "../../ui/Tabs";
import { ConsumersPanel } from "../clients/Consumers";
import { BindingsPanel } from "../exchanges/Bindings";
import { DeleteQueue, PurgeQueue } from "./Destroy";
import { Placement, Settings } from "./Settings";
import { QueueTraits } from "./Traits";

function Actions({ vhost, name }: Named) {
  const reads = may("read", vhost, name);
  return (
    <>
      <Button icon={Waypoints} href={to.around(vhost, "queue", name)}>
        {t("Topology")}
      </Button>
      {may("write", vhost, "") && (
        <Button icon={Send} onClick={() => openDialog(<Publish vhost={vhost} queue={name} />)}>
          {t("Publish")}
        </Button>
      )}
      {reads && may("write", vhost) && (
        <Button
          icon={Undo2}
          onClick={() => openDialog(<Replay pile={queuePile(vhost, name)} filter={messageFilter()} />)}
        >
          {t("Replay")}
        </Button>
      )}
      {reads && (
        <Button kind="danger" icon={Eraser} onClick={() => openDialog(<PurgeQueue vhost={vhost} name={name} />)}>
          {t("Purge")}
        </Button>
      )}
      {may("configure", vhost, name) && (
        <Button
          kind="danger"
          icon={Trash2}
          label={t("Delete")}
          onClick={() => openDialog(<DeleteQueue vhost={vhost} name={name} />)}
        />
      )}
    </>
  );
}

function Summary({ queue }: { queue: Queue }) {
  const { vhost, name } = queue;
  return (
    <>
      <FindingList findings={findingsAbout("queue", vhost, name)} />
      <div class="section-heading">
        <h2>{t("Activity")}</h2>
        <RangeChoice />
      </div>
      <div class="pair">
        <DepthChart depths={queue} />
        <RatesChart stats={queue.message_stats} />
      </div>
      <ConsumersPanel consumers={queue.consumer_details ?? []} of="queue" />
      <BindingsPanel vhost={vhost} name={name} end="queue" />
      <div class="pair">
        <Settings queue={queue} />
        <Placement queue={queue} />
      </div>
    </>
  );
}

function Messages({ vhost, name }: Named) {
  const state = route.value.query.state ?? "ready";
  const pile = {
    ...queuePile(vhost, name),
    query: state === "ready" ? undefined : { state },
    replayable: state === "ready",
  };
  const empty = (
    <Empty icon={Inbox} title={t("No messages here")}>
      {t("Consumers may be taking them as fast as they come. Refresh to look again, or publish one.")}
    </Empty>
  );
  return (
    <Browser pile={pile} empty={empty}>
      <Segmented
        label={t("State")}
        value={state}
        options={[
          ["ready", t("Ready")],
          ["unacked", t("Unacked")],
          ["retrying", t("Awaiting retry")],
        ]}
        onChange={(next) => setQuery({ state: next })}
      />
    </Browser>
  );
}

export function QueuePage({ vhost, name, view }: Named & { view?: string }) {
  const live = useLive<Queue>(url(["queues", vhost, name], samples("lengths", "msg_rates")));
  const browsing = view === "messages";
  const tabs = (queue: Queue) => [
    { title: t("Summary"), href: to.queue(vhost, name), current: !browsing },
    { title: t("Messages"), href: to.messages(vhost, name), current: browsing, count: queue.messages },
  ];
  return (
    <Page
      title={name}
      parent={{ title: t("Queues"), href: section("queues") }}
      about={live.data && <QueueTraits queue={live.data} />}
      vhost={vhost}
      actions={live.data && <Actions vhost={vhost} name={name} />}
    >
      <Loaded live={live}>
        {(queue) => (
          <>
            {may("read", vhost, name) && <Tabs tabs={tabs(queue)} />}
            {browsing ? <Messages vhost={vhost} name={name} /> : <Summary queue={queue} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
