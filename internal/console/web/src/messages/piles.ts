import { defaultExchange } from "../lib/links";
import { href } from "../lib/router";
import type { Pile, ShelfName } from "./types";

export const queuePile = (vhost: string, name: string): Pile => ({
  vhost,
  path: ["queues", vhost, name],
  replayable: true,
});

/** The lost messages of one source and cause. */
export type ShelfAddress = Omit<ShelfName, "reason"> & { vhost: string };

export const shelfPile = ({ vhost, cause, source, source_kind }: ShelfAddress): Pile => ({
  vhost,
  path: ["lost", vhost],
  query: { cause, source, source_kind },
  replayable: true,
});

export const shelfHref = (s: ShelfAddress) =>
  href(["lost", s.vhost, s.cause, s.source_kind, s.source || defaultExchange]);
