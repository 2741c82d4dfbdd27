import type { Fields, Kind } from "../api/types";
import type { Query } from "../lib/router";

/** Messages that can be looked at: those of a queue, of a delayed exchange, or of the lost-and-found. */
export interface Pile {
  vhost: string;
  /** The path under which messages and replay are. */
  path: string[];
  /** What chooses a part of it, such as a shelf or a state. */
  query?: Query;
  replayable: boolean;
}

export interface Death {
  queue: string;
  reason: string;
  count: number;
  time: string;
  exchange: string;
  routing_keys: string[];
}

export interface ShelfName {
  source: string;
  source_kind: Kind;
  cause: string;
  reason: string;
}

export interface Message {
  id: string;
  position: number;
  exchange: string;
  routing_key: string;
  redelivered: boolean;
  delivery_count: number;
  enqueued_at: string;
  expires_at?: string;
  due_at?: string;
  properties: Fields & { headers?: Fields; content_type?: string };
  /** In base64, which is what the console asks for. */
  payload: string;
  payload_bytes: number;
  truncated: boolean;
  deaths: Death[];
  died_in?: string;
  stray_of?: string;
  lost?: ShelfName;
}

export interface MessagePage {
  total: number;
  messages: Message[];
  next: number | null;
}

export interface Obstacle {
  kind: string;
  name: string;
  key: string;
  reason: string;
  messages: number;
}

export interface ReplayReport {
  done: boolean;
  total: number;
  scanned: number;
  moved: number;
  blocked?: string;
  destinations: { kind: Kind; name: string; messages: number }[];
  stayed: Obstacle[];
}
