import { url } from "../../api/http";
import type { Member, Node } from "../../api/types";
import { useLive } from "../../api/useLive";
import { Chart } from "../../charts/Chart";
import { levels } from "../../charts/series";
import { t } from "../../i18n";
import { absent, bytes, count, duration } from "../../lib/format";
import { Status } from "../../ui/Badge";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

function State({ node, member }: { node: Node; member?: Member }) {
  if (!node.running) return <Status tone="bad">{t("Not running")}</Status>;
  if (node.disk_free_alarm) return <Status tone="warning">{t("Disk alarm")}</Status>;
  if (node.mem_alarm) return <Status tone="warning">{t("Memory alarm")}</Status>;
  if (member?.leaving) return <Status tone="warning">{t("Leaving")}</Status>;
  return member?.drained ? <Status>{t("Drained")}</Status> : <Status tone="good">{t("Running")}</Status>;
}

export function Nodes({ nodes }: { nodes: Node[] }) {
  const members = useLive<{ nodes?: Member[] }>(url(["cluster"])).data?.nodes;
  const member = (node: Node) => members?.find(({ name }) => name === node.name);
  return (
    <Panel title={t("Nodes")} count={nodes.length}>
      <Table
        label={t("Nodes")}
        rows={nodes}
        rowKey={({ name }) => name}
        columns={[
          { title: t("Name"), kind: "name", cell: ({ name }) => <bdi>{name}</bdi> },
          { title: t("State"), cell: (node) => <State node={node} member={member(node)} /> },
          { title: t("Leaders"), kind: "number", cell: (node) => count(member(node)?.leaders) },
          { title: t("Replicas"), kind: "number", from: "tablet", cell: (node) => count(member(node)?.replicas) },
          { title: t("Memory"), kind: "number", cell: (node) => bytes(node.mem_used) },
          { title: t("Free disk"), kind: "number", from: "tablet", cell: (node) => bytes(node.disk_free) },
          {
            title: t("Uptime"),
            kind: "number",
            from: "tablet",
            cell: ({ uptime }) => (uptime ? duration(uptime) : absent),
          },
        ]}
      />
    </Panel>
  );
}

export function NodeCharts({ node, named }: { node: Node; named: boolean }) {
  const of = named ? ` · ${node.name}` : "";
  return (
    <div class="pair">
      <Chart
        title={t("Memory") + of}
        note={t("Messages take {used} of {budget}", { used: bytes(node.mem_messages), budget: bytes(node.mem_limit) })}
        unit="bytes"
        series={[{ label: t("In use"), points: levels(node.mem_used_details), now: node.mem_used }]}
      />
      <Chart
        title={t("Disk") + of}
        note={t("Publishers are blocked below {limit}", { limit: bytes(node.disk_free_limit) })}
        unit="bytes"
        series={[{ label: t("Free"), points: levels(node.disk_free_details), now: node.disk_free }]}
      />
    </div>
  );
}
