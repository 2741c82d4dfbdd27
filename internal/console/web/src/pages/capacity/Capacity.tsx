import { Download, Gauge } from "lucide-preact";
import { url, readFile } from "../../api/http";
import type { Paged } from "../../api/types";
import { t } from "../../i18n";
import { download } from "../../lib/download";
import { absent, amount, byteRate, bytes, count, dateTime, duration, moment, rate } from "../../lib/format";
import { QueueLink, type Named } from "../../lib/links";
import { route, setQuery } from "../../lib/router";
import { useAction } from "../../lib/useAction";
import { scoped } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { Figures } from "../../ui/Figures";
import { FilterBox } from "../../ui/FilterBox";
import { namedKey, orderOf, Rows, usePage, vhostColumn } from "../../ui/Listing";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { Segmented } from "../../ui/Segmented";
import { figureColumn, Numeral, Table, type Column } from "../../ui/Table";

interface Usage {
  now: number;
  average: number;
  peak: number;
  peak_at: string | null;
}

type Metric = "messages_in" | "messages_out" | "bytes_in" | "bytes_out" | "depth" | "memory" | "disk";

type Used = Record<Metric, Usage> & { drains_in: number | null };

type NodeUsed = Used & Record<"memory_budget" | "disk_free" | "disk_total", number> & { disk_full_in: number | null };

type Answer = Paged<Used & Named> & { since: string; node?: NodeUsed; total?: Used };

const perSecond = (n?: number) => (Number.isInteger(n) ? t("{n}/s", { n: count(n) }) : rate(n));

const metrics = (): [Metric, string, (n?: number) => string][] => [
  ["messages_in", t("Messages in"), perSecond],
  ["messages_out", t("Messages out"), perSecond],
  ["bytes_in", t("Network in"), byteRate],
  ["bytes_out", t("Network out"), byteRate],
  ["depth", t("Depth"), (n) => (Number.isInteger(n) ? count(n) : amount(n))],
  ["memory", t("Memory"), bytes],
  ["disk", t("Disk"), bytes],
];

const peakTime = ({ peak_at }: Usage) => <span class="muted">{peak_at ? moment(peak_at) : absent}</span>;

function drainTime({ drains_in }: Used): string {
  if (drains_in === null) return t("Not shrinking");
  return drains_in === 0 ? t("No backlog") : duration(drains_in * 1000);
}

/** Draws an average within its peak, both against the highest peak in sight. */
function Gap({ usage: { average, peak }, top }: { usage: Usage; top: number }) {
  const width = (n: number) => ({ width: `${(100 * n) / (top || 1)}%` });
  return (
    <span class="gap" aria-hidden>
      <span style={width(peak)} />
      <span style={width(average)} />
    </span>
  );
}

function Forecasts({ node }: { node: NodeUsed }) {
  const fills = node.disk_full_in;
  return (
    <Figures
      figures={[
        {
          label: t("Free disk"),
          value: bytes(node.disk_free),
          note: t("of {total}", { total: bytes(node.disk_total) }),
        },
        {
          label: t("Time until the disk is full"),
          value: fills === null ? t("Not filling") : duration(fills * 1000),
          note: t("at the present rate"),
          tone: fills !== null && fills < 86400 ? "warning" : undefined,
        },
        { label: t("Time to drain the backlog"), value: drainTime(node), note: t("at the present rate") },
        { label: t("Memory budget"), value: bytes(node.memory_budget), note: t("for messages") },
      ]}
    />
  );
}

function Whole({ title, used }: { title: string; used: Used }) {
  type Row = ReturnType<typeof metrics>[0];
  const figure = (title: string, which: "now" | "average" | "peak"): Column<Row> => ({
    title,
    kind: "number",
    cell: ([name, , format]) => <Numeral value={used[name][which]} format={format} />,
  });
  return (
    <Panel title={title}>
      <Table
        label={title}
        rows={metrics()}
        rowKey={([name]) => name}
        columns={[
          { title: t("Measure"), kind: "name", cell: ([, label]) => label },
          { ...figure(t("Now"), "now"), from: "tablet" },
          figure(t("Average"), "average"),
          figure(t("Peak"), "peak"),
          {
            title: t("Average within peak"),
            from: "laptop",
            cell: ([name]) => <Gap usage={used[name]} top={used[name].peak} />,
          },
          { title: t("Time of peak"), kind: "number", from: "tablet", cell: ([name]) => peakTime(used[name]) },
        ]}
      />
    </Panel>
  );
}

export function Capacity() {
  const { window = "hour", metric: asked } = route.value.query;
  const [metric, , format] = metrics().find(([name]) => name === asked) ?? (["messages_in", "", perSecond] as const);
  const order = orderOf(`-${metric}.peak`);
  const live = usePage<Answer>(scoped("capacity"), order, { window }, 5000);
  const saving = useAction();
  const save = async () => download(`capacity-${window}.json`, await readFile(url(scoped("capacity"), { window })));
  const vhost = vhostColumn();
  const top = Math.max(0, ...(live.data?.items.map((q) => q[metric].peak) ?? []));
  const columns: (Column<Used & Named> | false)[] = [
    { title: t("Queue"), sort: "name", kind: "name", cell: (q) => <QueueLink vhost={q.vhost} name={q.name} /> },
    vhost && { ...vhost, sort: undefined },
    figureColumn(t("Now"), `${metric}.now`, format, "tablet"),
    figureColumn(t("Average"), `${metric}.average`, format),
    figureColumn(t("Peak"), `${metric}.peak`, format),
    { title: t("Average within peak"), from: "laptop", cell: (q) => <Gap usage={q[metric]} top={top} /> },
    { title: t("Time of peak"), kind: "number", from: "tablet", cell: (q) => peakTime(q[metric]) },
    {
      title: t("Drains in"),
      sort: "drains_in",
      kind: "number",
      from: "laptop",
      cell: (q) => <span class={q.drains_in === 0 ? "faint" : undefined}>{drainTime(q)}</span>,
    },
  ];
  return (
    <Page
      title={t("Capacity")}
      about={
        live.data ? t("Averages and one-second peaks since {time}.", { time: dateTime(live.data.since) }) : "\u00a0"
      }
      actions={[
        <Segmented
          label={t("Time range")}
          value={window}
          options={[
            ["minute", t("Minute")],
            ["hour", t("Hour")],
            ["day", t("Day")],
            ["week", t("Week")],
          ]}
          onChange={(next) => setQuery({ window: next })}
        />,
        <Button icon={Download} label={t("Download")} disabled={saving.busy} onClick={() => saving.run(save)} />,
      ]}
    >
      {saving.error && <Notice tone="bad">{saving.error.message}</Notice>}
      <Loaded live={live}>
        {(answer) => (
          <>
            {answer.node && <Forecasts node={answer.node} />}
            {answer.total ? (
              <Whole title={t("This vhost")} used={answer.total} />
            ) : (
              answer.node && <Whole title={t("This node")} used={answer.node} />
            )}
            <div class="section-heading">
              <h2>{t("By queue")}</h2>
            </div>
            <div class="toolbar">
              <FilterBox parameter="q" label={t("Filter by name")} />
              <div class="end scrolling">
                <Segmented
                  label={t("Measure")}
                  value={metric}
                  options={metrics().map(([name, label]) => [name, label])}
                  onChange={(next) => setQuery({ metric: next, sort: undefined, page: undefined })}
                />
              </div>
            </div>
            <Panel>
              <Rows
                page={answer}
                order={order}
                label={t("By queue")}
                columns={columns}
                rowKey={namedKey}
                empty={
                  <Empty icon={Gauge} title={t("No queues yet")}>
                    {t("Each queue is measured from the moment that it is declared.")}
                  </Empty>
                }
              />
            </Panel>
          </>
        )}
      </Loaded>
    </Page>
  );
}
