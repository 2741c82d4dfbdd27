import { Graph, layout } from "@dagrejs/dagre";

export interface Point {
  x: number;
  y: number;
}

/** What is to be placed. It holds nothing that changes with traffic, so the picture stands still. */
export interface Sketch {
  nodes: { id: string; width: number; height: number }[];
  edges: { id: string; from: string; to: string; width: number; height: number }[];
}

export interface Placement {
  width: number;
  height: number;
  /** The centre of each node, and of each edge's label. */
  centres: Map<string, Point>;
  /** The SVG path of each edge. */
  paths: Map<string, string>;
}

/** Joins points by curves that are level at each of them. */
function curve([first, ...rest]: Point[]): string {
  if (!first) return "";
  let from = first;
  return rest.reduce((path, to) => {
    const middle = (from.x + to.x) / 2;
    path += ` C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
    from = to;
    return path;
  }, `M${first.x},${first.y}`);
}

/** Lays a graph out from left to right, the way that messages go. */
export function place({ nodes, edges }: Sketch): Placement {
  type Box = Partial<Point> & { width: number; height: number; points?: Point[]; labelpos?: "c" };
  const size = {
    rankdir: "LR" as const,
    nodesep: 14,
    edgesep: 12,
    ranksep: 64,
    marginx: 28,
    marginy: 28,
    width: 0,
    height: 0,
  };
  const graph = new Graph({ multigraph: true }).setGraph(size);
  const boxes = new Map<string, Box>();
  const box = (id: string, made: Box) => boxes.set(id, made).get(id);
  for (const { id, width, height } of nodes) graph.setNode(id, box(id, { width, height }));
  for (const { id, from, to, width, height } of edges)
    graph.setEdge(from, to, box(id, { width, height, labelpos: "c" }), id);
  layout(graph);

  const placed = (id: string) => ({ x: 0, y: 0, width: 0, height: 0, points: [], ...boxes.get(id) });
  const paths = new Map<string, string>();
  for (const edge of edges) {
    const [from, to, label] = [placed(edge.from), placed(edge.to), placed(edge.id)];
    if (edge.from === edge.to) {
      // An exchange that is bound to itself has a loop beneath it, with the label in that.
      const [x, y] = [from.x, from.y + from.height / 2];
      boxes.set(edge.id, { ...label, x, y: y + 22 });
      paths.set(edge.id, `M${x + 30},${y} C${x + 60},${y + 30} ${x - 60},${y + 30} ${x - 31},${y + 2}`);
      continue;
    }
    // An edge leaves and meets its nodes at their sides, and runs level under its label.
    const way = Math.sign(to.x - from.x);
    const side = ({ x, y, width }: typeof from, sign: number, gap = 0) => ({
      x: x + sign * way * (width / 2 + gap),
      y,
    });
    const between = label.points
      .slice(1, -1)
      .flatMap((p) => (p.x === label.x ? [side(label, -1), side(label, 1)] : [p]));
    paths.set(edge.id, curve([side(from, 1), ...between, side(to, -1, 12), side(to, -1, 2)]));
  }
  return {
    width: size.width,
    height: size.height,
    centres: new Map([...boxes.keys()].map((id) => [id, placed(id)])),
    paths,
  };
}
