import { MapPinOff } from "lucide-preact";
import type { FunctionComponent, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Live } from "../api/useLive";
import { t } from "../i18n";
import { defaultExchange } from "../lib/links";
import { route } from "../lib/router";
import { Definitions } from "../pages/admin/Definitions";
import { Policies } from "../pages/admin/Policies";
import { UserPage, Users } from "../pages/admin/Users";
import { Vhosts } from "../pages/admin/Vhosts";
import { Capacity } from "../pages/capacity/Capacity";
import { ChannelPage, Channels } from "../pages/clients/Channels";
import { ConnectionPage, Connections } from "../pages/clients/Connections";
import { Consumers } from "../pages/clients/Consumers";
import { Bindings } from "../pages/exchanges/Bindings";
import { ExchangePage } from "../pages/exchanges/ExchangePage";
import { Exchanges } from "../pages/exchanges/Exchanges";
import { Lost, LostShelf } from "../pages/Lost";
import { Overview } from "../pages/overview/Overview";
import { QueuePage } from "../pages/queues/QueuePage";
import { Queues } from "../pages/queues/Queues";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { oneVhost, section } from "./scope";
import { sections } from "./sections";

/** The topology and its layout library are fetched when they are first wanted. */
function LazyTopology({ vhost }: { vhost: string }) {
  const [live, setLive] = useState<Live<{ Topology: FunctionComponent<{ vhost: string }> }>>({});
  useEffect(() => {
    import("../topology/Topology").then(
      (data) => setLive({ data }),
      () => setLive({ error: new Error(t("The broker may have been upgraded. Reload the page.")) }),
    );
  }, []);
  return <Loaded live={live}>{({ Topology }) => <Topology key={vhost} vhost={vhost} />}</Loaded>;
}

function pageAt([first = "", second, third, fourth, fifth]: string[]): VNode | undefined {
  const object = second !== undefined && third !== undefined && { vhost: second, name: third, view: fourth };
  switch (first) {
    case "":
      return <Overview />;
    case "queues":
      return object ? <QueuePage {...object} /> : <Queues />;
    case "exchanges":
      return object ? <ExchangePage {...object} /> : <Exchanges />;
    case "bindings":
      return <Bindings />;
    case "connections":
      return second ? <ConnectionPage name={second} /> : <Connections />;
    case "channels":
      return second ? <ChannelPage name={second} /> : <Channels />;
    case "consumers":
      return <Consumers />;
    case "topology":
      return <LazyTopology vhost={second ?? oneVhost.value ?? "/"} />;
    case "lost":
      if (!object || (fourth !== "queue" && fourth !== "exchange") || !fifth) return <Lost />;
      return (
        <LostShelf
          shelf={{
            vhost: object.vhost,
            cause: object.name,
            source_kind: fourth,
            source: fifth === defaultExchange ? "" : fifth,
          }}
        />
      );
    case "capacity":
      return <Capacity />;
    case "policies":
      return <Policies />;
    case "users":
      return second ? <UserPage name={second} /> : <Users />;
    case "vhosts":
      return <Vhosts />;
    case "definitions":
      return <Definitions />;
  }
}

export function Routes() {
  const { path } = route.value;
  const page = pageAt(path);
  if (page && sections().some(({ paths }) => paths.includes(path[0] ?? ""))) return page;
  return (
    <Page title={page ? t("You may not see this") : t("No such page")}>
      <Empty
        icon={MapPinOff}
        title={page ? t("Your user lacks the tag for it.") : t("Check the address.")}
        action={<Button href={section("")}>{t("Go to the overview")}</Button>}
      />
    </Page>
  );
}
