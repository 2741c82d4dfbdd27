import { Crosshair, KeyRound, Tag, Waypoints } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { url } from "../api/http";
import type { Fields, Kind } from "../api/types";
import { useLive } from "../api/useLive";
import { leadsNowhere } from "../doctor/findings";
import { t } from "../i18n";
import { defaultExchange, exchangeName, isBuiltIn, to } from "../lib/links";
import { href, navigate, route, setQuery } from "../lib/router";
import { section } from "../shell/scope";
import { Button } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { Select } from "../ui/Field";
import { FilterBox } from "../ui/FilterBox";
import { FormDialog } from "../ui/FormDialog";
import { Loaded } from "../ui/Loaded";
import { NameField } from "../ui/NameField";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { Steps, Verdict } from "./Explained";
import { Legend, Picture } from "./Picture";
import { entrance, trailOf } from "./trail";
import { vertexId, type Explanation, type Graph, type GraphEdge, type Vertex } from "./types";

/** The most nodes that are drawn. More would be no picture. */
const limit = 36;

/** Reads "a=1, b=two". A value is JSON if it can be, so that a number can be told from text by quotes. */
function parseHeaders(text = ""): Fields {
  const value = (written: string): unknown => {
    try {
      return JSON.parse(written);
    } catch {
      return written;
    }
  };
  return Object.fromEntries(
    [...text.matchAll(/([^=,]+)=([^,]*)/g)].map(([, name = "", given = ""]) => [name.trim(), value(given.trim())]),
  );
}

function graphAddress(vhost: string, focus: Vertex[]): string {
  const named = focus.map(({ kind, name }) => `&${kind}=${encodeURIComponent(name)}`);
  return url(["graph", vhost], { limit }) + named.join("");
}

function Centre({ vhost }: { vhost: string }) {
  const [kind, setKind] = useState<Kind>("queue");
  return (
    <FormDialog
      title={t("Centre on")}
      verb={t("Show")}
      onSubmit={(form) => {
        navigate(to.around(vhost, kind, form("name")));
        return Promise.resolve(undefined);
      }}
    >
      <div class="fields">
        <Select
          name="kind"
          label={t("Type")}
          options={[
            ["queue", t("Queue")],
            ["exchange", t("Exchange")],
          ]}
          onChange={(value) => setKind(value as Kind)}
        />
        <NameField vhost={vhost} kind={kind} name="name" label={t("Name")} required />
      </div>
    </FormDialog>
  );
}

export function Topology({ vhost }: { vhost: string }) {
  const { queue, exchange, from, key, headers } = route.value.query;
  const [usual, setUsual] = useState<{ entrance?: string; large: boolean }>({ large: false });
  const source = from ?? (usual.entrance === "" ? defaultExchange : usual.entrance);
  const tracing = source !== undefined && (key !== undefined || headers !== undefined);
  const explained = useLive<Explanation>(tracing ? url(["exchanges", vhost, source, "explain"]) : undefined, {
    every: 5000,
    body: { routing_key: key ?? "", headers: parseHeaders(headers) },
  });
  const trail = explained.data && trailOf(explained.data);

  let focus = (["queue", "exchange"] as const).flatMap((kind): Vertex[] => {
    const name = { queue, exchange }[kind];
    return name === undefined ? [] : [{ kind, name }];
  });
  const centred = focus.length > 0;
  // A picture that may not hold the trail is drawn around it instead.
  if (trail && (centred || usual.large || isBuiltIn(source ?? "")))
    focus = [...trail.vertices.values()].slice(0, limit / 2);
  const live = useLive<Graph>(graphAddress(vhost, focus), { every: 5000 });
  const graph = live.data;
  useLayoutEffect(() => {
    if (graph) setUsual((was) => ({ entrance: tracing ? was.entrance : entrance(graph), large: graph.total > limit }));
  }, [graph, tracing]);

  const missing = new Set(graph?.nodes.filter((node) => node.missing).map(vertexId));
  const isBroken = (edge: GraphEdge) => missing.has(vertexId(edge.to)) || leadsNowhere(vhost, edge);
  const sources = new Set(
    graph?.nodes.filter((node) => node.kind === "exchange" && !node.missing).map(({ name }) => name || defaultExchange),
  );
  const partial = graph && graph.nodes.length < graph.total;
  return (
    <Page
      title={t("Topology")}
      vhost={vhost}
      about={
        partial &&
        t("A neighbourhood: {n} of {total} exchanges and queues.", { n: graph.nodes.length, total: graph.total })
      }
      actions={[
        centred && !usual.large && <Button href={href(["topology", vhost])}>{t("Show all")}</Button>,
        <Button icon={Crosshair} onClick={() => openDialog(<Centre vhost={vhost} />)}>
          {t("Centre on")}
        </Button>,
      ]}
    >
      <Panel>
        <div class="tracer">
          <div class="toolbar">
            <select
              aria-label={t("Exchange")}
              value={source ?? defaultExchange}
              onChange={(event) => setQuery({ from: event.currentTarget.value })}
            >
              {[...sources.add(source ?? defaultExchange).add(defaultExchange)].map((name) => (
                <option key={name} value={name}>
                  {name === defaultExchange ? exchangeName("") : name}
                </option>
              ))}
            </select>
            <FilterBox parameter="key" icon={KeyRound} label={t("Routing key")} />
            <FilterBox parameter="headers" icon={Tag} label={t("Header=value, …")} />
          </div>
          <div class="verdict">
            {explained.data && <Verdict vhost={vhost} routingKey={key ?? ""} explanation={explained.data} />}
            {!explained.data && (
              <Notice tone={explained.error ? "bad" : "plain"}>
                {explained.error?.message ?? t("Type a routing key to see its path light up. Nothing is published.")}
              </Notice>
            )}
          </div>
        </div>
        <Loaded live={live}>
          {(graph) =>
            graph.nodes.length ? (
              <>
                <Picture vhost={vhost} graph={graph} trail={trail} isBroken={isBroken} />
                <Legend />
              </>
            ) : (
              <Empty
                icon={Waypoints}
                title={t("Nothing to draw yet")}
                action={<Button href={section("queues")}>{t("Go to the queues")}</Button>}
              >
                {t("Declare a queue and bind it to an exchange, and the route appears here.")}
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      {explained.data && <Steps vhost={vhost} explanation={explained.data} />}
    </Page>
  );
}
