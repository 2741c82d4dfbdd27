import type { Fields, Kind } from "../api/types";

export interface Vertex {
  kind: Kind;
  name: string;
}

export interface GraphNode extends Vertex {
  missing?: boolean;
  type?: string;
  messages: number;
  consumers: number;
  hidden: number;
}

export interface GraphEdge {
  kind: "binding" | "alternate" | "dead-letter";
  from: Vertex;
  to: Vertex;
  keys: string[];
  bindings?: number;
}

export interface Graph {
  total: number;
  focus: Vertex[];
  nodes: GraphNode[];
  edges: GraphEdge[];
}

export const vertexId = ({ kind, name }: Vertex) => `${kind}:${name}`;

export const edgeId = ({ kind, from, to }: Pick<GraphEdge, "kind" | "from" | "to">) =>
  JSON.stringify([kind, vertexId(from), vertexId(to)]);

export interface Match {
  destination: string;
  destination_type: Kind;
  routing_key: string;
  arguments: Fields;
}

/** A binding that nearly matched, and the first way in which it did not. */
export interface Miss extends Match {
  kind: string;
  reason: string;
  slip: boolean;
  distance: number;
  word?: number;
  header?: string;
  got: string;
  want: string;
}

export interface Hop {
  exchange: string;
  routes_as: string;
  delay?: number;
  bindings: number;
  matched: Match[];
  nearest: Miss[];
  alternate?: { exchange: string; exists: boolean };
}

export interface Explanation {
  outcome: "queued" | "stray" | "lost" | "dropped";
  lost_cause?: string;
  lost_reason?: string;
  queues: { name: string; stray: boolean; full: boolean; consumers: number }[];
  hops: Hop[];
}
