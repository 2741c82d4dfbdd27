import { is } from "../../api/rights";
import type { Queue, Setting } from "../../api/types";
import { t } from "../../i18n";
import { bytes, duration, fieldValue } from "../../lib/format";
import { ExchangeLink, Link } from "../../lib/links";
import { href } from "../../lib/router";
import { Status } from "../../ui/Badge";
import { Empty } from "../../ui/Empty";
import { Facts } from "../../ui/Facts";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

/** Says where a setting of a queue or an exchange came from. */
export function Origin({ source, policy }: { source: string; policy?: string | null }) {
  if (source === "argument") return <span class="muted">{t("Argument")}</span>;
  if (source === "unknown") return <span class="muted">{t("Argument, with no effect")}</span>;
  const name = policy ?? "";
  const operator = source === "operator_policy";
  const words = operator ? t("Operator policy {name}", { name }) : t("Policy {name}", { name });
  return is("policymaker") ? (
    <Link href={href(["policies"], { q: name, kind: operator ? "operator" : undefined })}>{words}</Link>
  ) : (
    <bdi>{words}</bdi>
  );
}

function Value({ vhost, setting: { name, value } }: { vhost: string; setting: Setting }) {
  if (name === "x-dead-letter-exchange") return <ExchangeLink vhost={vhost} name={String(value)} />;
  const format = name.endsWith("-bytes")
    ? bytes
    : /(ttl|expires|timeout|retry-min|retry-max|window)$/.test(name) && duration;
  return (
    <bdi>
      {fieldValue(value)} {format && typeof value === "number" && <span class="faint">({format(value)})</span>}
    </bdi>
  );
}

export function Settings({ queue: q }: { queue: Queue }) {
  const effective = q.effective_settings ?? [];
  const others = Object.entries(q.arguments)
    .filter(([name]) => name !== "x-queue-type" && !effective.some((setting) => setting.name === name))
    .map(([name, value]) => ({ name, value, source: "unknown" }));
  const settings = [...effective, ...others];
  return (
    <Panel title={t("Effective settings")}>
      {settings.length === 0 ? (
        <Empty title={t("All at their defaults")}>
          {t("A policy can add a TTL, a length limit or a dead-letter exchange while the queue runs.")}
        </Empty>
      ) : (
        <Table
          label={t("Effective settings")}
          rows={settings}
          rowKey={({ name }) => name}
          columns={[
            { title: t("Setting"), kind: "name", cell: ({ name }) => <bdi>{name}</bdi> },
            { title: t("Value"), kind: "name", cell: (setting) => <Value vhost={q.vhost} setting={setting} /> },
            {
              title: t("From"),
              cell: ({ source }) => (
                <Origin source={source} policy={source === "policy" ? q.policy : q.operator_policy} />
              ),
            },
          ]}
        />
      )}
    </Panel>
  );
}

function Replica({ queue: q, name }: { queue: Queue; name: string }) {
  const behind = q.behind?.find(({ node }) => node === name);
  if (q.online && !q.online.includes(name)) return <Status tone="bad">{t("{name}, offline", { name })}</Status>;
  if (!behind) return <Status tone="good">{name}</Status>;
  return (
    <Status tone="warning">
      {behind.copying
        ? t("{name}, copying", { name })
        : t("{name}, {n:record|records} behind", { name, n: behind.lag })}
    </Status>
  );
}

export function Placement({ queue: q }: { queue: Queue }) {
  const members = q.members?.map((name) => (
    <div key={name}>
      <Replica queue={q} name={name} />
    </div>
  ));
  return (
    <Panel title={t("Details")}>
      <Facts
        facts={[
          [t("Type"), q.type],
          [t("Durable"), q.durable ? t("Yes") : t("No")],
          [t("Vhost"), <bdi>{q.vhost}</bdi>],
          q.members ? [t("Leader"), q.leader ?? t("No leader")] : [t("Node"), q.node],
          [t("Members"), members],
          [t("Size of bodies"), bytes(q.message_bytes)],
          [t("Memory"), bytes(q.memory)],
        ]}
      />
    </Panel>
  );
}
