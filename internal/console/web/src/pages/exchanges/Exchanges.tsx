import { ArrowLeftRight, Plus } from "lucide-preact";
import { vhostsWith } from "../../api/rights";
import type { Exchange } from "../../api/types";
import { t } from "../../i18n";
import { amount, count } from "../../lib/format";
import { ExchangeLink, isBuiltIn } from "../../lib/links";
import { scoped } from "../../shell/scope";
import { SectionTabs } from "../../shell/SectionTabs";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Listing, namedKey, vhostColumn } from "../../ui/Listing";
import { Page } from "../../ui/Page";
import { figureColumn, type Column } from "../../ui/Table";
import { NewExchange } from "./NewExchange";

export const RoutingTabs = () => <SectionTabs titles={{ exchanges: t("Exchanges"), bindings: t("Bindings") }} />;

export function ExchangeTraits({ exchange: x }: { exchange: Exchange }) {
  const alternate = x.alternate_exchange;
  return (
    <span class="inline">
      <Badge>{x.type}</Badge>
      {!x.durable && <Badge>{t("transient")}</Badge>}
      {x.internal && <Badge>{t("internal")}</Badge>}
      {x.auto_delete && <Badge>{t("auto-delete")}</Badge>}
      {alternate &&
        (alternate.exists ? (
          <Badge tone="alternate">{t("alternate")}</Badge>
        ) : (
          <Badge tone="bad">{t("alternate missing")}</Badge>
        ))}
      {x.policy && <Badge>{t("policy {name}", { name: x.policy })}</Badge>}
    </span>
  );
}

const columns = (): (Column<Exchange> | false)[] => [
  {
    title: t("Name"),
    sort: "name",
    kind: "name",
    cell: (x) => (
      <span class={isBuiltIn(x.name) ? "faint" : undefined}>
        <ExchangeLink vhost={x.vhost} name={x.name} />
      </span>
    ),
  },
  vhostColumn(),
  { title: t("Type"), sort: "type", cell: (x) => <ExchangeTraits exchange={x} /> },
  figureColumn(t("In/s"), "message_stats.publish_in_details.rate", amount),
  figureColumn(t("Out/s"), "message_stats.publish_out_details.rate", amount, "tablet"),
  figureColumn(t("Dropped"), "message_stats.drop_unroutable", count, "tablet"),
];

export function Exchanges() {
  const declare = vhostsWith("configure").length > 0 && (
    <Button icon={Plus} onClick={() => openDialog(<NewExchange />)}>
      {t("New exchange")}
    </Button>
  );
  const empty = (
    <Empty icon={ArrowLeftRight} title={t("You have no vhost")}>
      {t("Ask an administrator for permissions in one.")}
    </Empty>
  );
  return (
    <Page title={t("Exchanges")} actions={declare}>
      <RoutingTabs />
      <Listing label={t("Exchanges")} path={scoped("exchanges")} columns={columns()} rowKey={namedKey} empty={empty} />
    </Page>
  );
}
