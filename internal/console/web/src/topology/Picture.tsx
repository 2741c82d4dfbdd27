import { ArrowLeftRight, Layers, TriangleAlert } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { t } from "../i18n";
import { exchangeName, to } from "../lib/links";
import { place, type Point, type Sketch } from "./layout";
import { edgesWith, type Trail } from "./trail";
import { edgeId, vertexId, type Graph, type GraphEdge, type GraphNode } from "./types";

const nodeHeight = 46;
const lineHeight = 15;
const mostKeys = 3;

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text: string, font: string): number {
  if (ruler) ruler.font = font;
  return Math.ceil(ruler?.measureText(text).width ?? 8 * text.length);
}

const shorten = (text: string, most: number) =>
  text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text;

const nameOf = ({ name }: GraphNode) => shorten(exchangeName(name), 30);

const nodeWidth = (node: GraphNode) =>
  Math.max(
    node.kind === "queue" ? 188 : widthOf(captionOf(node), "11px Inter, sans-serif") + 72,
    widthOf(nameOf(node), "560 13px Inter, sans-serif") + 56,
  );

function captionOf({ kind, missing, type, messages, consumers }: GraphNode): string {
  if (missing) return t("Does not exist");
  return kind === "exchange"
    ? (type ?? "")
    : t("{n} queued · {consumers:consumer|consumers}", { n: messages, consumers });
}

function labelOf({ kind, keys, bindings = 0 }: GraphEdge, broken: boolean): string[] {
  const lines = keys
    .filter(Boolean)
    .slice(0, mostKeys)
    .map((key) => shorten(key, 28));
  if (kind === "binding")
    return bindings > mostKeys ? [...lines, t("and {n} more", { n: bindings - lines.length })] : lines;
  return [(broken ? "✕ " : "") + (kind === "alternate" ? t("alternate") : t("dead letters")), ...lines];
}

const moveTo = ({ x, y }: Point = { x: 0, y: 0 }) => `translate(${x} ${y})`;

function Node({ vhost, node, at, state }: { vhost: string; node: GraphNode; at?: Point; state: string }) {
  const width = nodeWidth(node);
  const Icon = node.missing ? TriangleAlert : node.kind === "queue" ? Layers : ArrowLeftRight;
  const shape = (
    <g transform={moveTo({ x: -width / 2, y: -nodeHeight / 2 })}>
      <title>{node.name}</title>
      <rect width={width} height={nodeHeight} rx={node.kind === "queue" ? 6 : nodeHeight / 2} />
      <Icon x={14} y={15} size={16} />
      <text x={38} y={20} class="node-name">
        {nameOf(node)}
      </text>
      <text x={38} y={35} class="node-caption">
        {captionOf(node)}
      </text>
    </g>
  );
  return (
    <g class={`node ${node.kind} ${node.missing ? "missing" : ""} ${state}`} transform={moveTo(at)}>
      {node.missing ? shape : <a href={to[node.kind](vhost, node.name)}>{shape}</a>}
      {node.hidden > 0 && (
        <a
          class="node-more"
          href={to.around(vhost, node.kind, node.name)}
          aria-label={t("{n:more route|more routes} of {name}", { n: node.hidden, name: node.name })}
        >
          <rect x={width / 2 - 54} y={-nodeHeight / 2 - 9} width={50} height={17} rx={8.5} />
          <text x={width / 2 - 29} y={-nodeHeight / 2 + 3}>{`+${node.hidden}`}</text>
        </a>
      )}
    </g>
  );
}

interface Props {
  vhost: string;
  graph: Graph;
  trail?: Trail;
  isBroken: (edge: GraphEdge) => boolean;
}

export function Picture({ vhost, graph, trail, isBroken }: Props) {
  const edges = edgesWith(graph, trail).map((edge) => {
    const broken = isBroken(edge);
    const lines = labelOf(edge, broken);
    const width = Math.max(0, ...lines.map((line) => widthOf(line, "11.5px Inter, sans-serif") + 12));
    return { id: edgeId(edge), edge, broken, lines, width, height: lines.length * lineHeight + 4 };
  });
  const sketch = JSON.stringify({
    nodes: graph.nodes.map((node) => ({ id: vertexId(node), width: nodeWidth(node), height: nodeHeight })),
    edges: edges.map(({ id, edge, width, height }) => ({
      id,
      from: vertexId(edge.from),
      to: vertexId(edge.to),
      width: width || 1,
      height,
    })),
  } satisfies Sketch);
  const { width, height, centres, paths } = useMemo(() => place(JSON.parse(sketch) as Sketch), [sketch]);

  const focus = graph.focus[0] && vertexId(graph.focus[0]);
  const start = trail?.vertices.keys().next().value ?? focus;
  const startsAt = start === undefined ? undefined : centres.get(start);
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = frame.current;
    if (!box || !startsAt) return;
    box.scrollTo(
      (startsAt.x / width) * box.scrollWidth - box.clientWidth / 3,
      (startsAt.y / height) * box.scrollHeight - box.clientHeight / 2,
    );
  }, [startsAt, width, height]);

  const stateOf = (id: string, passed?: Map<string, unknown>) =>
    passed ? (passed.has(id) ? "lit" : "unlit") : id === focus ? "lit" : "";
  return (
    <div ref={frame} class="picture" role="group" aria-label={t("Picture of the topology")} tabIndex={0}>
      {/* It shrinks to fit, as far as its text stays legible, and past that it scrolls. */}
      <svg viewBox={`0 0 ${width} ${height}`} style={{ width: `clamp(${width * 0.8}px, 100%, ${width}px)` }}>
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX={7}
          refY={4}
          markerWidth={8}
          markerHeight={8}
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M1,0.5 8,4 1,7.5z" />
        </marker>
        {edges.map(({ id, edge, broken, lines, width, height }) => (
          <g key={id} class={`edge ${edge.kind} ${broken ? "broken" : ""} ${stateOf(id, trail?.edges)}`}>
            <path d={paths.get(id)} marker-end="url(#arrow)" />
            <g transform={moveTo(centres.get(id))}>
              <rect x={-width / 2} y={-height / 2} width={width} height={height} rx={4} />
              {lines.map((line, i) => (
                <text y={(i - (lines.length - 1) / 2) * lineHeight + 4}>{line}</text>
              ))}
            </g>
          </g>
        ))}
        {graph.nodes.map((node) => {
          const id = vertexId(node);
          return <Node key={id} vhost={vhost} node={node} at={centres.get(id)} state={stateOf(id, trail?.vertices)} />;
        })}
      </svg>
    </div>
  );
}

export function Legend() {
  const kinds = {
    binding: t("Binding"),
    alternate: t("Alternate route"),
    "dead-letter": t("Dead-letter route"),
    broken: t("Broken route"),
  };
  return (
    <ul class="legend">
      {Object.entries(kinds).map(([kind, name]) => (
        <li key={kind}>
          <svg width={24} height={4} class={`edge ${kind}`} aria-hidden>
            <path d="M0,2H24" />
          </svg>
          {name}
        </li>
      ))}
    </ul>
  );
}
