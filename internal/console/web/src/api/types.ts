/** The parts of RabbitMQ's management API that the console reads. /api/openapi.json describes the whole. */

export type Fields = Record<string, unknown>;

export interface Identity {
  name: string;
  tags: string[];
}

export interface Details {
  rate: number;
  samples?: { sample: number; timestamp: number }[];
}

/** Figures, each with its rate and samples beside it. */
type Measured<Name extends string> = Partial<Record<Name, number> & Record<`${Name}_details`, Details>>;

export type MessageStats = Measured<
  | "publish"
  | "publish_in"
  | "publish_out"
  | "deliver_get"
  | "ack"
  | "redeliver"
  | "confirm"
  | "drop_unroutable"
  | "return_unroutable"
>;

export type Depths = Measured<"messages" | "messages_ready" | "messages_unacknowledged">;

export interface Paged<Row> {
  items: Row[];
  page: number;
  page_size: number;
  filtered_count: number;
  total_count: number;
}

export interface Overview {
  cluster_name: string;
  node?: string;
  product_version: string;
  message_stats?: MessageStats;
  queue_totals?: Depths & { messages_lost?: number };
  object_totals: Record<"connections" | "channels" | "consumers" | "exchanges" | "queues", number>;
}

export interface Node extends Measured<"mem_used" | "disk_free"> {
  name: string;
  running: boolean;
  uptime?: number;
  mem_limit?: number;
  mem_messages?: number;
  mem_alarm?: boolean;
  disk_free_limit?: number;
  disk_free_alarm?: boolean;
}

export interface Member {
  name: string;
  drained: boolean;
  leaving: boolean;
  /** The quorum queues that it leads, and those that it holds. */
  leaders: number;
  replicas: number;
}

export interface Setting {
  name: string;
  value: unknown;
  source: string;
}

export interface Queue extends Depths {
  vhost: string;
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  arguments: Fields;
  policy?: string | null;
  operator_policy?: string | null;
  effective_settings?: Setting[];
  consumers?: number;
  consumer_details?: Consumer[];
  message_bytes?: number;
  messages_delayed?: number;
  memory?: number;
  message_stats?: MessageStats;
  node?: string;
  state?: "running" | "down" | "minority";
  leader?: string | null;
  at_risk?: boolean;
  /** The replicas that are up, and not up to date. */
  behind?: { node: string; lag: number; copying: boolean }[];
  members?: string[];
  online?: string[];
}

export interface Exchange {
  vhost: string;
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Fields;
  policy?: string | null;
  alternate_exchange?: { name: string; source: string; exists: boolean };
  unroutable_keys?: { routing_key: string; count: number; last_seen: string }[];
  messages_delayed?: number;
  message_stats?: MessageStats;
}

export type Kind = "queue" | "exchange";

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: Kind;
  routing_key: string;
  arguments: Fields;
  properties_key: string;
}

export interface Connection extends Measured<"recv_oct" | "send_oct"> {
  name: string;
  vhost: string;
  user: string;
  state: string;
  node?: string;
  user_provided_name?: string;
  peer_host: string;
  peer_port: number;
  ssl: boolean;
  ssl_protocol?: string | null;
  auth_mechanism: string;
  channels: number;
  timeout: number;
  frame_max: number;
  connected_at: number;
  client_properties: Fields;
}

export interface Channel {
  name: string;
  number: number;
  vhost: string;
  user: string;
  confirm: boolean;
  transactional: boolean;
  prefetch_count: number;
  global_prefetch_count?: number;
  consumer_count: number;
  messages_unacknowledged: number;
  messages_unconfirmed: number;
  connection_details: { name: string };
  consumer_details?: Consumer[];
  message_stats?: MessageStats;
}

export interface Consumer {
  consumer_tag: string;
  queue: { vhost: string; name: string };
  channel_details: { name: string; user: string };
  ack_required: boolean;
  exclusive: boolean;
  active: boolean;
  prefetch_count: number;
}

export type Limits = Partial<Record<"max-connections" | "max-channels" | "max-queues", number>>;

export interface User extends Identity {
  password_hash: string;
  limits?: Limits;
}

export interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

export interface TopicPermission extends Omit<Permission, "configure"> {
  exchange: string;
}

export interface Vhost extends Depths {
  name: string;
  description?: string;
  tags?: string[];
  default_queue_type?: string;
  inherits_queue_type?: boolean;
  messages_delayed?: number;
  messages_lost?: number;
}

export interface Policy {
  vhost: string;
  name: string;
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Fields;
}
