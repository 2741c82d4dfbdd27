import { url } from "../../api/http";
import { is } from "../../api/rights";
import type { Node, Overview as Totals } from "../../api/types";
import { useLive } from "../../api/useLive";
import { RangeChoice, samples } from "../../charts/range";
import { DepthChart, RatesChart } from "../../charts/traffic";
import { FindingList } from "../../doctor/FindingList";
import { findings, type Report } from "../../doctor/findings";
import { rich, t } from "../../i18n";
import { count, duration } from "../../lib/format";
import { href } from "../../lib/router";
import { Figures } from "../../ui/Figures";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { NodeCharts, Nodes } from "./Nodes";

function Health({ findings, omitted }: Report) {
  if (findings.length > 0) {
    return (
      <FindingList
        title={t("Needs attention")}
        findings={findings}
        omitted={Object.values(omitted).reduce((a, b) => a + b, 0)}
      />
    );
  }
  return (
    <Notice tone="good">
      <strong>{t("Nothing is wrong.")}</strong> {t("No route is broken, no message is astray, and no queue is stuck.")}
    </Notice>
  );
}

function Counts({ totals: { object_totals: objects, queue_totals } }: { totals: Totals }) {
  const labels = {
    queues: t("Queues"),
    exchanges: t("Exchanges"),
    connections: t("Connections"),
    channels: t("Channels"),
    consumers: t("Consumers"),
  };
  const figures = Object.entries(labels).map(([name, label]) => ({
    label,
    value: count(objects[name as keyof typeof labels]),
    href: href([name]),
  }));
  return (
    <Figures
      figures={[
        ...figures,
        { label: t("Lost-and-found"), value: count(queue_totals?.messages_lost), href: href(["lost"]) },
      ]}
    />
  );
}

export function Overview() {
  const live = useLive<Totals>(url(["overview"], samples("lengths", "msg_rates")));
  const nodes = useLive<Node[]>(is("monitoring") ? url(["nodes"], samples("node_stats")) : undefined).data ?? [];
  const totals = live.data;
  const node = nodes.find(({ name }) => name === totals?.node);
  const uptime = node?.uptime !== undefined && t("up for {time}", { time: duration(node.uptime) });
  return (
    <Page
      title={t("Overview")}
      about={
        totals
          ? [totals.cluster_name, `Leveret ${totals.product_version}`, uptime].filter(Boolean).join(" · ")
          : "\u00a0"
      }
    >
      <Loaded live={findings.value}>{(report) => <Health {...report} />}</Loaded>
      <Loaded live={live}>
        {(totals) => (
          <>
            {totals.object_totals.queues === 0 && (
              <Notice>
                <p>
                  {rich(
                    "There are no queues yet. Point a client at this broker, {declare}, or look round a demo with {command}.",
                    {
                      declare: <a href={href(["queues"])}>{t("declare one")}</a>,
                      command: <code>leveret serve --demo</code>,
                    },
                  )}
                </p>
              </Notice>
            )}
            {nodes.length > 1 && <Nodes nodes={nodes} />}
            <Counts totals={totals} />
            <div class="section-heading">
              <h2>{t("Activity")}</h2>
              <RangeChoice />
            </div>
            <div class="pair">
              <RatesChart stats={totals.message_stats} />
              <DepthChart depths={totals.queue_totals ?? {}} />
            </div>
            {node && <NodeCharts node={node} named={nodes.length > 1} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
