import { edgeId, vertexId, type Explanation, type Graph, type GraphEdge, type Vertex } from "./types";

/** The part of the topology that a message passes through. */
export interface Trail {
  vertices: Map<string, Vertex>;
  edges: Map<string, GraphEdge>;
}

export function trailOf({ hops }: Explanation): Trail {
  const trail: Trail = { vertices: new Map(), edges: new Map() };
  const pass = (edge: GraphEdge) => {
    trail.edges.set(edgeId(edge), edge);
    trail.vertices.set(vertexId(edge.to), edge.to);
  };
  for (const { exchange, matched, alternate } of hops) {
    const from: Vertex = { kind: "exchange", name: exchange };
    trail.vertices.set(vertexId(from), from);
    for (const { destination_type: kind, destination: name, routing_key } of matched) {
      pass({ kind: "binding", from, to: { kind, name }, keys: [routing_key] });
    }
    if (alternate) pass({ kind: "alternate", from, to: { kind: "exchange", name: alternate.exchange }, keys: [] });
  }
  return trail;
}

/** Returns the graph's edges, with those of the trail that it leaves out, as it does the default exchange's. */
export function edgesWith({ nodes, edges }: Graph, trail?: Trail): GraphEdge[] {
  const known = new Set([...nodes.map(vertexId), ...edges.map(edgeId)]);
  const drawable = (edge: GraphEdge) =>
    !known.has(edgeId(edge)) && known.has(vertexId(edge.from)) && known.has(vertexId(edge.to));
  return [...edges, ...[...(trail?.edges.values() ?? [])].filter(drawable)];
}

/** Returns the exchange that messages most likely enter by: the one with the most routes out, and none in. */
export function entrance({ nodes, edges, focus }: Graph): string | undefined {
  const score = (id: string) =>
    edges.filter(({ from }) => vertexId(from) === id).length -
    1000 * edges.filter(({ to }) => vertexId(to) === id).length;
  const exchanges = nodes.filter(({ kind, missing }) => kind === "exchange" && !missing);
  exchanges.sort((a, b) => score(vertexId(b)) - score(vertexId(a)));
  return (focus.find(({ kind }) => kind === "exchange") ?? exchanges[0])?.name;
}
